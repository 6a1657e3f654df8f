/* One thread, whose stack is only its function and what libc puts beneath that. */
#include <pthread.h>

#include "burn.h"

KEEP_APART void *thread_function(void *argument)
{
    BURN(40);
    return argument;
}

int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, thread_function, NULL) || pthread_join(thread, NULL);
}
