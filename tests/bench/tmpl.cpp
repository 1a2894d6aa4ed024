#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <variant>
#include <vector>
template <int N> struct T {
    int v;
    bool operator<(const T &o) const
    {
        return v < o.v;
    }
};
template <int N> int f()
{
    std::map<T<N>, std::vector<std::tuple<T<N>, std::string>>> m;
    m[T<N>{1}].emplace_back(T<N>{2}, "x");
    std::vector<T<N>> v(9);
    std::sort(v.begin(), v.end());
    if constexpr (N > 0)
        return m.size() + f<N - 1>();
    else
        return 0;
}
int main()
{
    return f<5>();
}
