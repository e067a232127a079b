/* A sample and all that it points to, in one allocation. */
#include "stream/sample_copy.h"

#include <string.h>

#include "core/alloc.h"
#include "core/error.h"

struct copy {
	struct hwpmu_sample sample;
	struct hwpmu_origin origin;
	struct hwpmu_machine machine;
	uint64_t parts[];
};

/* Without `to` it only measures. */
struct packer {
	uint64_t *to;
	size_t words;
};

static const void *pack(struct packer *packer, const void *from, size_t size)
{
	uint64_t *place = packer->to ? packer->to + packer->words : NULL;

	packer->words += (size + sizeof(*place) - 1) / sizeof(*place);
	if (!place || !from || !size)
		return size ? from : NULL;
	return memcpy(place, from, size);
}

static const char *pack_text(struct packer *packer, const char *text)
{
	return text ? pack(packer, text, strlen(text) + 1) : NULL;
}

static void pack_views(struct packer *packer, struct hwpmu_sample *s)
{
	const size_t word = sizeof(uint64_t);

	s->callchain = pack(packer, s->callchain, s->callchain_count * word);
	s->branches = pack(packer, s->branches, s->branch_count * sizeof(*s->branches));
	s->branch_counters =
		pack(packer, s->branch_counters, s->branch_counters ? s->branch_count * word : 0);
	s->raw = pack(packer, s->raw, s->raw_size);
	s->counts = pack(packer, s->counts, s->count_count * sizeof(*s->counts));
	s->user_regs = pack(packer, s->user_regs, s->user_regs_count * word);
	s->intr_regs = pack(packer, s->intr_regs, s->intr_regs_count * word);
	s->user_stack = pack(packer, s->user_stack, s->user_stack_size);
	s->aux = pack(packer, s->aux, s->aux_size);
}

size_t hwp_sample_pack(struct hwpmu_sample *sample, uint64_t *to)
{
	struct packer packer = { 0 };

	packer.to = to;
	pack_views(&packer, sample);
	return packer.words * sizeof(*to);
}

static void pack_parts(struct packer *packer, struct hwpmu_sample *s, struct hwpmu_origin *origin,
		       struct hwpmu_machine *machine)
{
	pack_views(packer, s);
	origin->name = pack_text(packer, origin->name);
	machine->arch = pack_text(packer, machine->arch);
	machine->cpu_id = pack_text(packer, machine->cpu_id);
	machine->cpu_name = pack_text(packer, machine->cpu_name);
	machine->kernel = pack_text(packer, machine->kernel);
}

int hwpmu_sample_copy(const struct hwpmu_sample *sample, struct hwpmu_sample **out,
		      struct hwpmu_error *err)
{
	struct packer packer = { 0 };
	struct copy shallow, *copy;

	if (out)
		*out = NULL;
	if (!out || !sample || !sample->origin || !sample->origin->machine)
		return hwp_fail_input(err,
				      "the sample, its origin or the pointer for its copy is NULL");
	shallow.sample = *sample;
	shallow.origin = *sample->origin;
	shallow.machine = *sample->origin->machine;
	pack_parts(&packer, &shallow.sample, &shallow.origin, &shallow.machine);

	copy = hwp_malloc(sizeof(*copy) + packer.words * sizeof(*copy->parts));
	if (!copy)
		return hwp_fail_memory(err);
	*copy = shallow;
	packer = (struct packer){ .to = copy->parts };
	pack_parts(&packer, &copy->sample, &copy->origin, &copy->machine);
	copy->sample.origin = &copy->origin;
	copy->origin.machine = &copy->machine;
	*out = &copy->sample;
	return 0;
}

void hwpmu_sample_free(struct hwpmu_sample *sample)
{
	hwp_free(sample);
}
