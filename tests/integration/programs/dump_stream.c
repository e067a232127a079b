/*
 * Prints a stream as JSON lines: samples, records, and last its description.
 *
 *   dump_stream [--arrival] [--save FILE] RECORDING|-
 *   dump_stream [--save FILE] --live EVENT PERIOD FIELDS FLAGS COMMAND...
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hwpmu/hwpmu.h>

static void print_text(const char *key, const char *text)
{
	printf(",\"%s\":\"", key);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		printf(*at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
	printf("\"");
}

static void print_hex(const char *key, const uint8_t *bytes, size_t size)
{
	printf(",\"%s\":\"", key);
	for (size_t i = 0; i < size; i++)
		printf("%02x", bytes[i]);
	printf("\"");
}

static void print_words(const char *key, const void *words, size_t count)
{
	printf(",\"%s\":[", key);
	for (size_t i = 0; i < count; i++)
		printf("%s%" PRIu64, i ? "," : "", ((const uint64_t *)words)[i]);
	printf("]");
}

#define NUMBER(from, name) printf(",\"" #name "\":%" PRIu64, (uint64_t)(from)->name)
#define FIELD(bit, name)                   \
	if (s->fields & HWPMU_FIELD_##bit) \
	NUMBER(s, name)

static int print_sample(const struct hwpmu_sample *s, void *user)
{
	(void)user;
	printf("{\"what\":\"sample\"");
	print_text("event", s->origin->name);
	FIELD(IP, ip);
	FIELD(TID, pid);
	FIELD(TID, tid);
	FIELD(TIME, time);
	FIELD(ADDR, addr);
	FIELD(CPU, cpu);
	FIELD(PERIOD, period);
	FIELD(WEIGHT, weight);
	FIELD(DATA_SRC, data_src);
	FIELD(DATA_PAGE_SIZE, data_page_size);
	FIELD(CODE_PAGE_SIZE, code_page_size);
	FIELD(USER_STACK, user_stack_size);
	print_words("callchain", s->callchain, s->callchain_count);
	print_words("branches", s->branches, 3 * (size_t)s->branch_count);
	print_words("counts", s->counts, 3 * (size_t)s->count_count);
	print_words("user_regs", s->user_regs, s->user_regs_count);
	print_words("intr_regs", s->intr_regs, s->intr_regs_count);
	printf("}\n");
	return 0;
}

static int print_record(const struct hwpmu_record *r, void *user)
{
	(void)user;
	printf("{\"what\":\"record\"");
	NUMBER(r, kind);
	NUMBER(r, pid);
	NUMBER(r, tid);
	NUMBER(r, parent_tid);
	NUMBER(r, address);
	NUMBER(r, length);
	NUMBER(r, offset);
	print_text("name", r->name);
	printf("}\n");
	return 0;
}

static void print_summary(struct hwpmu_stream *stream, const struct hwpmu_stream_stats *stats)
{
	const struct hwpmu_machine *machine = hwpmu_stream_describe(stream)->machine;
	const struct hwpmu_build_id *binary;
	const struct hwpmu_stream_pmu *pmu;

	for (size_t i = 0; (pmu = hwpmu_stream_pmu_at(stream, i)); i++) {
		printf("{\"what\":\"pmu\"");
		NUMBER(pmu, type);
		print_text("name", pmu->name);
		print_text("caps", pmu->caps);
		printf("}\n");
	}
	for (size_t i = 0; (binary = hwpmu_stream_build_id(stream, i)); i++) {
		printf("{\"what\":\"binary\"");
		print_text("path", binary->path);
		print_hex("id", binary->id, binary->size);
		printf("}\n");
	}
	printf("{\"what\":\"summary\"");
	NUMBER(stats, samples);
	NUMBER(stats, lost);
	NUMBER(stats, unobserved);
	NUMBER(stats, throttles);
	NUMBER(stats, out_of_order);
	NUMBER(machine, family);
	NUMBER(machine, model);
	print_text("arch", machine->arch);
	print_text("cpu_id", machine->cpu_id);
	printf("}\n");
}

/* The command waits until the descriptor that this sets is closed. */
static int open_live(char **words, struct hwpmu_stream **out, int *gate, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = words[0],
		   .period = strtoull(words[1], NULL, 0), .fields = strtoull(words[2], NULL, 0),
		   .flags = (uint32_t)strtoul(words[3], NULL, 0), .ring_bytes = 2 << 20,
		   .target.flags = HWPMU_TARGET_ON_EXEC);
	int ends[2];
	char none;

	if (pipe(ends) < 0 || (opts.target.id = fork()) < 0)
		abort();
	if (!opts.target.id) {
		close(ends[1]);
		if (read(ends[0], &none, 1) == 0)
			execvp(words[4], words + 4);
		_exit(EXIT_FAILURE);
	}
	*gate = ends[1];
	return hwpmu_open_sampler(NULL, &opts, out, err);
}

int main(int argc, char **argv)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts);
	HWPMU_OPTS(hwpmu_stream_stats, stats);
	struct hwpmu_stream *stream = NULL;
	const char *save_to = NULL;
	struct hwpmu_error err;
	int at = 1, gate = -1;
	int64_t rc;
	int status;

	if (at < argc && strcmp(argv[at], "--arrival") == 0 && ++at)
		opts.order = HWPMU_ORDER_ARRIVAL;
	if (at + 1 < argc && strcmp(argv[at], "--save") == 0 && (at += 2))
		save_to = argv[at - 1];
	if (at + 5 < argc && strcmp(argv[at], "--live") == 0) {
		rc = open_live(argv + at + 1, &stream, &gate, &err);
	} else {
		opts.flags = at < argc && strcmp(argv[at], "-") == 0 ? HWPMU_REPLAY_FD : 0;
		opts.path = opts.flags ? NULL : argv[at];
		rc = hwpmu_open_replay(NULL, &opts, &stream, &err);
	}
	if (rc >= 0 && save_to)
		rc = hwpmu_stream_save_begin(stream, save_to, &err);
	if (gate >= 0)
		close(gate);
	hwpmu_stream_on_record(stream, print_record, NULL);
	if (rc >= 0)
		rc = hwpmu_stream_run(stream, print_sample, NULL, &err);
	if (rc >= 0 && save_to)
		rc = hwpmu_stream_save_end(stream, &err);
	if (rc >= 0 && (rc = hwpmu_stream_get_stats(stream, &stats, &err)) == 0)
		print_summary(stream, &stats);
	if (rc < 0)
		fprintf(stderr, "%s: %s\n", hwpmu_reason_name(err.reason), err.message);
	hwpmu_stream_close(stream);
	return (wait(&status) > 0 && status != 0) || rc < 0;
}
