/* A live resolver on this process, whose samples are the page faults of a library's function. */
#ifndef TESTS_UNIT_SYMBOL_WATCH_RIG_H
#define TESTS_UNIT_SYMBOL_WATCH_RIG_H

#include "resolver_rig.h"

#define PAGES 8
/* The least `max_descriptors` of a stream on one thread. */
#define NO_ROOM_TO_LISTEN 5

/* Each test runs with every mix of these. */
enum variant {
	WITHOUT_ID = 1 << 0,
	BEFORE_OPEN = 1 << 1,
	UNPRIVILEGED = 1 << 2,
	VARIANTS = 1 << 3,
};

struct watch {
	struct hwpmu_stream *stream;
	struct hwpmu_symbols *symbols;
	struct hwpmu_sampler_opts opts; /* by default of the process and its children */
	char *pages;
	size_t page_size, touched;
	uint64_t locations[PAGES];
};

struct build {
	char *bytes;
	size_t size;
};

extern struct watch watch;
extern struct build first, other;

void begin(int variant);
void open_watch(void);
void end(void);
bool may_use_map_files(int variant);

/* Touches the next page. */
void touch_with(const struct plugin *plugin);
/* Locates the samples, as a profile does, which names its locations only at the end. */
void drain(void);
const struct hwpmu_symbol *symbol_of(size_t page);

void pass_a_tick(void);
void fill(int fd, struct build build);
const char *install(const char *path, struct build build);
const char *fresh_path(void);

#endif
