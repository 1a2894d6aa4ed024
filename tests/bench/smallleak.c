/* smallleak N [SLEEP_S]: N live 32 B blocks, never freed. */
#include <stdlib.h>
#include <unistd.h>
struct node {
    struct node *next;
    long pad[3];
} *volatile head;
__attribute__((noipa)) static void add(void)
{
    struct node *n = malloc(sizeof *n);
    n->next = head;
    head = n;
}
int main(int c, char **v)
{
    for (long n = c > 1 ? atol(v[1]) : 10000000; n > 0; n--)
        add();
    if (c > 2)
        sleep(atoi(v[2]));
    return 0;
}
