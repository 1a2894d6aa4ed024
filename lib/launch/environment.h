#ifndef MALT_DUMP_LAUNCH_ENVIRONMENT_H
#define MALT_DUMP_LAUNCH_ENVIRONMENT_H

/* The environment that the task is to get. A value of NULL unsets. */
struct environment {
    const char *(*get)(void *context, const char *name); /* valid until the next call */
    void (*set)(void *context, const char *name, const char *value);
    void *context;
};

/* This process's own environment. */
extern const struct environment environment_own;

/* The little of the user's environment that our own programs get. */
struct helper_environment {
    const char *entries[8];
    char text[8192];
};

void environment_for_helper(const struct environment *environment,
                            struct helper_environment *helper);

#endif
