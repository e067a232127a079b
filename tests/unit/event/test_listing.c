#include "machine.h"

#include "support/faults.h"

static char seen[16384];

#define NOTE(...) snprintf(seen + strlen(seen), sizeof(seen) - strlen(seen), __VA_ARGS__)

static int note_pmu(const struct hwpmu_pmu_info *pmu, void *stop)
{
	NOTE("%s %u [%s] [%s] [%s] %u\n", pmu->name, pmu->type, pmu->cpus, pmu->fields, pmu->caps,
	     pmu->flags);
	return stop != NULL;
}

static int note_event(const struct hwpmu_named_event *event, void *stop)
{
	NOTE("%s [%s] [%s] [%s] %g\n", event->name, event->pmu, event->terms, event->unit,
	     event->scale);
	return stop != NULL;
}

static int note_encoding(const struct hwpmu_encoding *encoding, void *stop)
{
	NOTE("%s %s [%s] [%s] %s\n", encoding->name, encoding->pmu, encoding->cpus,
	     encoding->leader, encoding->attribute);
	return stop != NULL;
}

static struct hwpmu_context *sound_server(void)
{
	const char *root = server_tree();

	pmu_write(root, "power/events/comma.scale", "2.5");
	return context_of(root);
}

TEST(lists_pmus)
{
	struct hwpmu_context *ctx = sound_server();

	ck_assert_int_eq(hwpmu_pmu_iter(ctx, note_pmu, NULL, NULL), 8);
	ASSERT_CONTAINS(seen, "[branches=16,slots=0x00000008] 0\n");
	ASSERT_CONTAINS(seen, "hv 21 [] [core=config:16-31 offset=config:32-63] [simulated=1] 2\n");
	ASSERT_CONTAINS(seen, "power 20 [0,10] [event=config:0-7] [] 1\n");
	ck_assert_int_eq(hwpmu_pmu_iter(ctx, note_pmu, seen, NULL), 1);
}

TEST(lists_events)
{
	struct hwpmu_context *ctx = sound_server();
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_event_iter(ctx, NULL, note_event, NULL, &err));
	ASSERT_CONTAINS(seen, "task-clock [software] [] [ns] 1\n");
	ASSERT_CONTAINS(seen, "L1-dcache-load-misses [] [] [] 1\n");
	ASSERT_CONTAINS(seen, "power/energy-pkg/ [power] [event=0x02] [Joules] 2.32831e-10\n");
	ASSERT_CONTAINS(seen, "hv/HPM_PCYC/ [hv] [offset=0x98,core=?]");
	ck_assert_int_eq(hwpmu_event_iter(ctx, " IMC ", note_event, NULL, NULL), 6);
	ck_assert_int_eq(hwpmu_event_iter(ctx, "software", note_event, NULL, NULL), 12);
	ck_assert_int_eq(hwpmu_event_iter(ctx, NULL, note_event, seen, NULL), 1);
	ASSERT_FAILS(hwpmu_event_iter(ctx, "powr", note_event, NULL, &err), HWPMU_REASON_NOT_FOUND,
		     "'powr'");
	ASSERT_CONTAINS(err.remedy, "power");
}

TEST(lists_no_hardware_events_without_a_core_pmu)
{
	ck_assert_int_eq(hwpmu_event_iter(context_of(tree_new(1)), NULL, note_event, NULL, NULL),
			 12);
}

TEST(encodes_for_the_caller)
{
	struct hwpmu_context *ctx = context_of(hybrid_tree());

	ck_assert_int_eq(hwpmu_event_encode(ctx, "{r1,r2}", note_encoding, NULL, NULL), 4);
	ck_assert_str_eq(seen, "r1 cpu_atom [8-15] [] type=10 config=1 exclude_guest=1\n"
			       "r2 cpu_atom [8-15] [r1] type=10 config=2 exclude_guest=1\n"
			       "r1 cpu_core [0-7] [] type=4 config=1 exclude_guest=1\n"
			       "r2 cpu_core [0-7] [r1] type=4 config=2 exclude_guest=1\n");
	ck_assert_int_eq(hwpmu_event_encode(ctx, "r1", note_encoding, seen, NULL), 1);
	ck_assert_int_eq(hwpmu_event_encode(ctx, NULL, note_encoding, NULL, NULL), -EINVAL);
	ck_assert_int_eq(hwpmu_event_encode(ctx, "r1", NULL, NULL, NULL), -EINVAL);
}

static int list_everything(void *ctx, struct hwpmu_error *err)
{
	int rc;

	seen[0] = '\0';
	rc = hwpmu_pmu_iter(ctx, note_pmu, NULL, err);
	if (rc >= 0)
		rc = hwpmu_event_iter(ctx, NULL, note_event, NULL, err);
	if (rc >= 0)
		rc = hwpmu_event_encode(ctx, "cycles", note_encoding, NULL, err);
	ck_assert(rc < 0 || rc == 2);
	return HWP_MIN(rc, 0);
}

TEST(listing_survives_faults)
{
	const char *root = hybrid_tree();

	pmu_write(root, "cpu_core/format/event", "config:0-7\n");
	pmu_write(root, "cpu_core/events/slots", "event=4\n");
	inject_faults(list_everything, context_of(root));
}
