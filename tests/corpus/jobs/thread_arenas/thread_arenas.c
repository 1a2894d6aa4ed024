/* Twelve threads each allocate and free 30 MB in turn, and keep their last block. Each has an arena
   of its own, which that block stops from shrinking, so no thread reuses what another has freed. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREADS 12
#define BLOCKS 1000
#define BLOCK_SIZE 30000

static sem_t turn_over;
static pthread_barrier_t all_done;

static void *work(void *unused)
{
    void *volatile blocks[BLOCKS];

    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = malloc(BLOCK_SIZE); /* the line to name */
        memset(blocks[i], 1, BLOCK_SIZE);
    }
    for (int i = 0; i < BLOCKS - 1; i++)
        free(blocks[i]);
    sem_post(&turn_over);
    pthread_barrier_wait(&all_done);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];

    sem_init(&turn_over, 0, 0);
    pthread_barrier_init(&all_done, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, work, NULL))
            return 1;
        sem_wait(&turn_over);
        usleep(400000);
    }
    pthread_barrier_wait(&all_done);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
