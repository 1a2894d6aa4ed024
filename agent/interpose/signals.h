/* Only for the keys that ask for it: on-signal, and on-thread-stack-using. The program sees the
 * dispositions that it set, and its handlers run as they would have. */
#ifndef MALT_DUMP_AGENT_INTERPOSE_SIGNALS_H
#define MALT_DUMP_AGENT_INTERPOSE_SIGNALS_H

/* From the constructor. */
void signals_watch(void);

#endif
