// An alignment with affine gaps sets up three full tables, though it only visits a band of each.
#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

static const int BAND = 50, OPEN = 5, EXTEND = 1, IMPOSSIBLE = -1000000;

static int align(const std::string &query, const std::string &target)
{
    const int rows = int(query.size()) + 1, columns = int(target.size()) + 1;
    std::vector<int> best(rows * columns, IMPOSSIBLE);     // the line to name
    std::vector<int> inserted(rows * columns, IMPOSSIBLE); // the line to name
    std::vector<int> deleted(rows * columns, IMPOSSIBLE);  // the line to name

    best[0] = 0;
    for (int row = 1; row < rows; row++) {
        for (int column = std::max(1, row - BAND); column < std::min(columns, row + BAND);
             column++) {
            const int cell = row * columns + column;
            const int matched =
                best[cell - columns - 1] + (query[row - 1] == target[column - 1] ? 2 : -3);

            inserted[cell] =
                std::max(best[cell - columns] - OPEN, inserted[cell - columns] - EXTEND);
            deleted[cell] = std::max(best[cell - 1] - OPEN, deleted[cell - 1] - EXTEND);
            best[cell] = std::max({matched, inserted[cell], deleted[cell]});
        }
    }
    return best.back();
}

int main()
{
    std::printf("%d\n", align(std::string(4500, 'A'), std::string(4490, 'A')));
}
