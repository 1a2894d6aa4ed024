// C++ for a C program to load: the case in which libunwind, if it is in sight, takes over
// unwinding.
#include <cstdio>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <unistd.h>
#include <utility>

namespace
{
class Guard
{
  public:
    explicit Guard(std::string what) : what(std::move(what)), ballast(2 << 20, 'x')
    {
    }
    ~Guard()
    {
        std::printf("unwound by %s\n", what.c_str());
    }

  private:
    std::string what, ballast;
};

void *exits(void *)
{
    Guard guard("pthread_exit");
    pthread_exit(nullptr);
}

void *waits(void *)
{
    Guard guard("pthread_cancel");
    for (;;)
        pause();
}
} // namespace

extern "C" void thrower_run()
{
    pthread_t thread;

    try {
        Guard guard("throw");
        throw std::runtime_error("caught");
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    pthread_create(&thread, nullptr, exits, nullptr);
    pthread_join(thread, nullptr);
    pthread_create(&thread, nullptr, waits, nullptr);
    pthread_cancel(
        thread); // takes effect at pause(), the first cancellation point, and not in malloc
    pthread_join(thread, nullptr);
}
