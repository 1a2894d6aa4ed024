// vectors: keeps 8 MiB in a std::vector, and 3 MiB from new[].
#include <cstdio>
#include <vector>

namespace solver
{
template <typename Value> class Mesh
{
  public:
    __attribute__((noinline)) void refine(std::size_t count)
    {
        cells.assign(count, Value(1)); // site: vector
        std::printf("%zu cells\n", cells.size());
    }

  private:
    std::vector<Value> cells;
};
} // namespace solver

char *volatile buffer;
solver::Mesh<double> *volatile mesh;

int main()
{
    mesh = new solver::Mesh<double>;
    mesh->refine(1 << 20);        // site: refine
    buffer = new char[3 << 20](); // site: new
    return 0;
}
