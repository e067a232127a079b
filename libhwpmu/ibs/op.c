/*
 * Decoding op samples. The public flag bits sit where the registers have them, so that validity
 * is a mask, and a sample costs few instructions.
 */
#include "core/opts.h"
#include "ibs/payload.h"

#define FIXED_REGISTERS 7
#define ZEN_REGISTERS 8
#define ZEN_BYTES (sizeof(uint32_t) + ZEN_REGISTERS * sizeof(uint64_t))
#define ZEN_CAPS 0x3ff
#define ZEN4_CAPS (ZEN_CAPS | HWP_IBS_CAP_ZEN4)
#define ZEN5_CAPS (ZEN4_CAPS | HWP_IBS_CAP_LOAD_LATENCY | HWP_IBS_CAP_PAGE_SIZE)

#define CTL_ENABLED_AND_VALID (HWP_BIT(17) | HWP_BIT(18))
#define CTL_PERIOD_HIGH 0x7f00000U
#define CTL_LATENCY_FILTER HWP_BIT(63)
#define DATA_RIP_INVALID (1U << 6) /* among the flags */
#define DATA2_FLAGS 0x330U
#define DATA2_FLAGS_SHIFT 20
#define DATA3_FLAGS 0x3fffffU
#define DATA3_LINEAR_VALID HWP_BIT(17)
#define DATA3_PHYSICAL_VALID HWP_BIT(18)

/* In the kernel's data source word. */
#define SRC_TLB_HIT_OR_MISS (HWP_BIT(27) | HWP_BIT(28))

#define SIZE_4K (4U << 10)
#define SIZE_2M (2U << 20)
#define SIZE_1G (1U << 30)

#define OP(name) HWPMU_IBS_OP_##name
#define HAS(name) HWPMU_IBS_OP_HAS_##name
#define ACCESS(name) HWPMU_IBS_ACCESS_##name
#define SOURCE(name) (1U << HWPMU_IBS_SOURCE_##name)

enum {
	CTL,
	RIP,
	DATA,
	DATA2,
	DATA3,
	LINEAR,
	PHYSICAL,
	TARGET
};

enum {
	CTL_FLAGS = OP(L3_MISS_ONLY) | OP(COUNTS_OPS),
	DATA_FLAGS = 0x1ff,
	BRANCH_OUTCOME =
		OP(RESYNC) | OP(MISPREDICTED_RETURN) | OP(RETURN) | OP(TAKEN) | OP(MISPREDICTED),
	FIRST_FLAGS = OP(BRANCH) | OP(RETURN) | OP(TAKEN) | OP(MISPREDICTED),
	EARLY_FLAGS = FIRST_FLAGS | OP(RESYNC) | OP(MISPREDICTED_RETURN),
	ZEN_FLAGS = FIRST_FLAGS | OP(MICROCODE),
};

enum {
	LOAD_OR_STORE = ACCESS(LOAD) | ACCESS(STORE),
	TLB_MISSES = ACCESS(L1_TLB_MISS) | ACCESS(L2_TLB_MISS),
	TLB_SIZES = ACCESS(L1_TLB_HIT_2M) | ACCESS(L1_TLB_HIT_1G) | ACCESS(L2_TLB_HIT_2M) |
		    ACCESS(L2_TLB_HIT_1G),
	FIRST_ACCESS = LOAD_OR_STORE | ACCESS(L1_MISS) | ACCESS(MISALIGNED) |
		       ACCESS(WRITE_COMBINING) | ACCESS(UNCACHED) | ACCESS(LOCKED) |
		       ACCESS(JOINED_MISS),
	BULLDOZER_ACCESS = FIRST_ACCESS | ACCESS(LOAD_BANK_CONFLICT) | ACCESS(FORWARDED) |
			   ACCESS(FORWARD_CANCELLED),
	/* The width, the open requests and the TLB's refill time came with these two. */
	ZEN_ACCESS = FIRST_ACCESS | ACCESS(L2_MISS) | ACCESS(PREFETCH),
	NODE_AND_STATE = ACCESS(REMOTE_NODE) | ACCESS(OWNED),
};

/* The bits that a generation defines, besides those that the capability word tells of. */
struct generation {
	uint32_t flags;
	uint32_t access;
	uint32_t source_access; /* what qualifies a data source */
	uint32_t voids_miss; /* erratum 1293: with these set, the details of a miss are wrong */
};

static const struct generation family_10h = { EARLY_FLAGS,
					      BULLDOZER_ACCESS | ACCESS(STORE_BANK_CONFLICT),
					      NODE_AND_STATE };
static const struct generation bobcat = { EARLY_FLAGS, FIRST_ACCESS | ACCESS(FORWARDED) };
static const struct generation bulldozer = { EARLY_FLAGS, BULLDOZER_ACCESS, NODE_AND_STATE };
static const struct generation trinity = { FIRST_FLAGS, FIRST_ACCESS, NODE_AND_STATE };
static const struct generation kaveri = { FIRST_FLAGS, ZEN_ACCESS, NODE_AND_STATE };
static const struct generation jaguar = { FIRST_FLAGS, ZEN_ACCESS | ACCESS(FORWARDED) };
static const struct generation zen = { ZEN_FLAGS, ZEN_ACCESS, NODE_AND_STATE };
static const struct generation zen3 = { ZEN_FLAGS, ZEN_ACCESS, ACCESS(REMOTE_NODE) };
static const struct generation early_zen3 = { ZEN_FLAGS, ZEN_ACCESS, ACCESS(REMOTE_NODE),
					      ACCESS(PREFETCH) | ACCESS(JOINED_MISS) };

HWP_INLINE const struct generation *generation_of(const struct hwp_ibs_payload *payload)
{
	uint32_t model = payload->model;

	if (hwp_ibs_may_be_early_zen3(payload))
		return &early_zen3;
	if (payload->family == HWP_FAMILY_ZEN3)
		return hwp_is_zen4_model(model) ? &zen : &zen3;
	if (HWP_LIKELY(payload->family >= HWP_FAMILY_ZEN) || !payload->family)
		return &zen;
	if (payload->family == 0x16)
		return &jaguar;
	if (payload->family != 0x15)
		return payload->family == 0x14 ? &bobcat : &family_10h;
	if (model >= 0x30)
		return model >= 0x60 ? &zen : &kaveri;
	return model >= 0x10 ? &trinity : &bulldozer;
}

/* One sample on its way into `out`. The masks are gathered here, and stored once. */
struct decoding {
	const struct hwp_ibs_payload *payload;
	const struct generation *generation;
	struct hwpmu_ibs_op *out;
	uint32_t fields;
	uint32_t known_access;
};

#define REGISTER(d, name) hwp_ibs_register((d)->payload, name)
#define CAN(d, name) ((d)->payload->caps & HWP_IBS_CAP_##name)
#define GIVE(d, member, NAME, value) ((d)->out->member = (value), (d)->fields |= HAS(NAME))

HWP_INLINE uint32_t sixteen_bits(const struct decoding *d, size_t index, unsigned lowest_bit)
{
	uint16_t value;

	memcpy(&value, d->payload->registers + index * sizeof(uint64_t) + lowest_bit / 8,
	       sizeof(value));
	return le16toh(value);
}

HWP_INLINE void decode_control(struct decoding *d, uint64_t ctl)
{
	uint32_t period = (uint32_t)(uint16_t)ctl << 4;

	d->out->period = period | (CAN(d, LONG_COUNT) ? ctl & CTL_PERIOD_HIGH : 0);
	d->out->count = 0;
	if (CAN(d, COUNT_READABLE))
		GIVE(d, count, COUNT, (ctl >> 32) & (CAN(d, LONG_COUNT) ? 0x7ffffff : 0xfffff));
	if (CAN(d, LOAD_LATENCY) && (ctl & CTL_LATENCY_FILTER))
		GIVE(d, latency_threshold, LATENCY_THRESHOLD, (((ctl >> 59) & 0xf) + 1) * 128);
}

HWP_INLINE void decode_execution(struct decoding *d, uint64_t ctl)
{
	uint32_t flags = (sixteen_bits(d, DATA, 32) & DATA_FLAGS) | (ctl & CTL_FLAGS);
	uint32_t known = d->generation->flags | (CAN(d, FUSED) ? OP(FUSED) : 0) |
			 (CAN(d, COUNT_OPS) ? OP(COUNTS_OPS) : 0) |
			 (CAN(d, ZEN4) ? OP(L3_MISS_ONLY) : 0);

	d->out->completion_to_retire = sixteen_bits(d, DATA, 0);
	d->out->tag_to_retire = sixteen_bits(d, DATA, 16);
	if (HWP_LIKELY(!(flags & DATA_RIP_INVALID) || !CAN(d, RIP_INVALID)))
		GIVE(d, ip, IP, REGISTER(d, RIP));
	if (!(flags & OP(BRANCH)))
		known &= ~BRANCH_OUTCOME;
	else if (CAN(d, BRANCH_TARGET) && d->payload->count > TARGET && REGISTER(d, TARGET))
		GIVE(d, branch_target, BRANCH_TARGET, REGISTER(d, TARGET));
	d->out->known_flags = known;
	d->out->flags = flags & known;
}

/* The two bits of a first-level hit, which Zen 5 made a field. Both at once mean nothing. */
HWP_INLINE void decode_page_size_code(struct decoding *d, uint32_t data3)
{
	if (HWP_LIKELY(!(data3 & (ACCESS(L1_TLB_HIT_2M) | ACCESS(L1_TLB_HIT_1G)))))
		GIVE(d, page_size, PAGE_SIZE, SIZE_4K);
	else if (!(data3 & ACCESS(L1_TLB_HIT_1G)))
		GIVE(d, page_size, PAGE_SIZE, SIZE_2M);
	else if (!(data3 & ACCESS(L1_TLB_HIT_2M)))
		GIVE(d, page_size, PAGE_SIZE, SIZE_1G);
}

/* Before Zen 5 the size is that of the TLB entry that was hit, so a miss has none. */
HWP_INLINE void decode_page_size_hit(struct decoding *d, uint32_t data3)
{
	if (HWP_LIKELY(!(data3 & ACCESS(L1_TLB_MISS))))
		decode_page_size_code(d, data3);
	else if (data3 & ACCESS(L2_TLB_MISS))
		return;
	else if (data3 & ACCESS(L2_TLB_HIT_1G))
		GIVE(d, page_size, PAGE_SIZE, SIZE_1G);
	else
		GIVE(d, page_size, PAGE_SIZE, data3 & ACCESS(L2_TLB_HIT_2M) ? SIZE_2M : SIZE_4K);
}

HWP_INLINE void decode_translation(struct decoding *d, uint32_t data3)
{
	if (HWP_LIKELY(data3 & DATA3_LINEAR_VALID)) {
		GIVE(d, data_address, DATA_ADDRESS, REGISTER(d, LINEAR));
		if (!CAN(d, PAGE_SIZE)) {
			d->known_access |= TLB_MISSES | TLB_SIZES;
			decode_page_size_hit(d, data3);
		} else if (data3 & DATA3_PHYSICAL_VALID) {
			d->known_access |= TLB_MISSES;
			decode_page_size_code(d, data3);
		}
	} else if (CAN(d, ZEN4)) {
		return;
	}
	/* The kernel zeroes it for an unprivileged reader, and may leave the valid bit set. */
	if (HWP_LIKELY((data3 & DATA3_PHYSICAL_VALID) && REGISTER(d, PHYSICAL)))
		GIVE(d, physical_address, PHYSICAL_ADDRESS, REGISTER(d, PHYSICAL));
}

HWP_INLINE void decode_extent(struct decoding *d, uint32_t data3)
{
	uint32_t width = (data3 >> 22) & 0xf;

	if (HWP_LIKELY(width))
		GIVE(d, width, WIDTH, 1U << (width - 1));
	if ((data3 & DATA3_PHYSICAL_VALID) || !CAN(d, ZEN4))
		GIVE(d, tlb_refill_latency, TLB_REFILL_LATENCY, sixteen_bits(d, DATA3, 48));
}

HWP_INLINE uint32_t source_of(const struct decoding *d, uint32_t data2)
{
	return (data2 & 7) | (CAN(d, ZEN4) ? (data2 >> 3) & 0x18 : 0);
}

/* For the sources below 8. */
HWP_INLINE bool is_source(const struct decoding *d, uint32_t data2, uint32_t source)
{
	return (data2 & (CAN(d, ZEN4) ? 0xc7 : 7)) == source;
}

HWP_INLINE void decode_source(struct decoding *d, uint32_t source)
{
	const uint32_t memories =
		SOURCE(DRAM) | (CAN(d, ZEN4) ? SOURCE(SLOW_DIMM) | SOURCE(EXTENSION) : 0);
	const uint32_t caches = SOURCE(NODE_CACHE) |
				(CAN(d, ZEN4) ? SOURCE(CCX_CACHE) | SOURCE(REMOTE_CCX_CACHE) : 0);
	const uint32_t others =
		SOURCE(IO) | (CAN(d, ZEN4) ? SOURCE(PEER_AGENT) : SOURCE(REMOTE_CACHE));

	if ((memories >> source) & 1)
		d->known_access |= d->generation->source_access & ACCESS(REMOTE_NODE);
	else if ((caches >> source) & 1)
		d->known_access |= d->generation->source_access & ACCESS(OWNED);
	else if (!((others >> source) & 1))
		return;
	GIVE(d, data_source, DATA_SOURCE, source);
	if (CAN(d, STREAMING))
		d->known_access |= ACCESS(REMOTE_SOCKET);
}

HWP_INLINE void decode_load(struct decoding *d, uint32_t data2, uint32_t data3)
{
	/* A copy for the commonest source, in which the compiler settles the tests. */
	if (is_source(d, data2, HWPMU_IBS_SOURCE_DRAM))
		decode_source(d, HWPMU_IBS_SOURCE_DRAM);
	else
		decode_source(d, source_of(d, data2));
	if (data3 & ACCESS(L1_MISS))
		GIVE(d, miss_latency, MISS_LATENCY, sixteen_bits(d, DATA3, 32));
}

HWP_INLINE void decode_access(struct decoding *d, uint32_t data3)
{
	bool has_extent = d->generation->access & ACCESS(L2_MISS);
	uint32_t data2 = (uint32_t)REGISTER(d, DATA2);

	d->known_access = d->generation->access;
	decode_translation(d, data3);
	if (has_extent)
		decode_extent(d, data3);
	if (HWP_UNLIKELY(data3 & d->generation->voids_miss)) {
		d->known_access &= ~ACCESS(L2_MISS);
		data2 = 0;
	} else if (has_extent) {
		GIVE(d, open_requests, OPEN_REQUESTS, data3 >> 26);
	}
	if (HWP_LIKELY(!(data3 & ACCESS(UNCACHED)))) {
		if (data3 & ACCESS(LOAD))
			decode_load(d, data2, data3);
	} else if ((data3 & ACCESS(LOAD)) && is_source(d, data2, HWPMU_IBS_SOURCE_IO)) {
		decode_load(d, data2, data3);
	} else {
		d->known_access &= ~(ACCESS(L1_MISS) | ACCESS(L2_MISS));
	}
	if (CAN(d, STREAMING) && (data3 & ACCESS(STORE)))
		d->known_access |= ACCESS(STREAMING);
	d->out->access = ((data3 & DATA3_FLAGS) | (data2 & DATA2_FLAGS) << DATA2_FLAGS_SHIFT) &
			 d->known_access;
}

/* Fills in all but the size. */
HWP_INLINE int decode(const struct hwp_ibs_payload *payload, const struct generation *generation,
		      struct hwpmu_ibs_op *restrict out)
{
	const size_t optional_start = offsetof(struct hwpmu_ibs_op, access);
	struct decoding d = { payload, generation, out, 0, LOAD_OR_STORE };
	uint64_t ctl = REGISTER(&d, CTL);
	uint32_t data3 = (uint32_t)REGISTER(&d, DATA3) | payload->cleared_data3;

	if (HWP_UNLIKELY(~ctl & CTL_ENABLED_AND_VALID))
		return 0;
	memset((uint8_t *)out + optional_start, 0, sizeof(*out) - optional_start);
	out->caps = payload->caps;
	decode_control(&d, ctl);
	decode_execution(&d, ctl);
	if (data3 & LOAD_OR_STORE)
		decode_access(&d, data3);
	out->known_access = d.known_access;
	out->fields = d.fields;
	return 1;
}

static int decode_to_any_size(const struct hwp_ibs_payload *payload, struct hwpmu_ibs_op *out,
			      struct hwpmu_error *err)
{
	struct hwpmu_ibs_op op = { 0 };
	int rc;

	if (!decode(payload, generation_of(payload), &op))
		return 0;
	rc = HWP_OUT_WRITE(out, &op, err);
	return rc < 0 ? rc : 1;
}

/*
 * Linux 6.14 to 7.0 hide a physical address from an ordinary user by clearing its valid bit too,
 * on which the TLB's bits depend from Zen 5. A data source that still tells of the TLB shows that.
 */
HWP_INLINE bool hides_translation(const struct hwpmu_sample *sample,
				  const struct hwp_ibs_payload *payload)
{
	return (payload->caps & HWP_IBS_CAP_PAGE_SIZE) &&
	       !(hwp_ibs_register(payload, DATA3) & DATA3_PHYSICAL_VALID) &&
	       (sample->fields & HWPMU_FIELD_DATA_SRC) &&
	       (sample->data_src & SRC_TLB_HIT_OR_MISS) && !hwp_ibs_register(payload, PHYSICAL);
}

static HWP_NOINLINE int decode_unusual(const struct hwpmu_sample *sample, struct hwpmu_ibs_op *out,
				       struct hwpmu_error *err)
{
	struct hwp_ibs_payload payload;

	if (!sample || !out)
		return hwp_fail_input(err, "the sample or the struct to fill in is NULL");
	if (!(sample->fields & HWPMU_FIELD_RAW) || !hwp_ibs_is_op(sample->origin))
		return 0;
	if (hwp_ibs_check_size("op", sample->raw_size, FIXED_REGISTERS, err) < 0)
		return -EBADMSG;
	payload = hwp_ibs_payload_of(sample);
	if (hides_translation(sample, &payload))
		payload.cleared_data3 = DATA3_PHYSICAL_VALID;
	return decode_to_any_size(&payload, out, err);
}

/* A copy of the decoder for one CPU, in which the compiler has settled every test of the CPU. */
#define DECODER_FOR(name, cpu_caps, generation)                                                 \
	static HWP_NOINLINE int name(const uint8_t *raw, struct hwpmu_ibs_op *out)              \
	{                                                                                       \
		const struct hwp_ibs_payload payload = { raw + sizeof(uint32_t), ZEN_REGISTERS, \
							 cpu_caps };                            \
                                                                                                \
		return decode(&payload, &(generation), out);                                    \
	}

DECODER_FOR(decode_zen, ZEN_CAPS, zen)
DECODER_FOR(decode_early_zen3, ZEN_CAPS, early_zen3)
DECODER_FOR(decode_zen3, ZEN_CAPS, zen3)
DECODER_FOR(decode_zen4, ZEN4_CAPS, zen)
DECODER_FOR(decode_zen5, ZEN5_CAPS, zen)

static HWP_NOINLINE int check_and_decode_zen5(const struct hwpmu_sample *sample,
					      struct hwpmu_ibs_op *out, struct hwpmu_error *err)
{
	struct hwp_ibs_payload payload = hwp_ibs_payload_of(sample);

	return hides_translation(sample, &payload) ? decode_unusual(sample, out, err)
						   : decode_zen5(sample->raw, out);
}

HWP_INLINE bool is_usual(const struct hwpmu_sample *sample, const struct hwpmu_ibs_op *out)
{
	return sample && out && out->size == sizeof(*out) && (sample->fields & HWPMU_FIELD_RAW) &&
	       sample->raw_size >= ZEN_BYTES && HWP_IBS_PMU_IS(sample->origin, "ibs_op") &&
	       !(sample->origin->flags & HWPMU_ORIGIN_SIMULATED) && sample->origin->machine;
}

int hwpmu_ibs_op_decode(const struct hwpmu_sample *sample, struct hwpmu_ibs_op *out,
			struct hwpmu_error *err)
{
	struct hwp_ibs_payload payload;

	if (!is_usual(sample, out))
		return decode_unusual(sample, out, err);
	payload = hwp_ibs_payload_of(sample);
	if (payload.caps == ZEN4_CAPS) {
		if (payload.family == HWP_FAMILY_ZEN3 && hwp_is_zen4_model(payload.model))
			return decode_zen4(sample->raw, out);
	} else if (payload.caps == ZEN_CAPS) {
		if (payload.family == HWP_FAMILY_ZEN3 && payload.model < 0x10)
			return decode_early_zen3(sample->raw, out);
		if (payload.family == HWP_FAMILY_ZEN3 && !hwp_is_zen4_model(payload.model))
			return decode_zen3(sample->raw, out);
		if (payload.family == HWP_FAMILY_ZEN)
			return decode_zen(sample->raw, out);
	} else if (payload.caps == ZEN5_CAPS && payload.family == HWP_FAMILY_ZEN5) {
		return check_and_decode_zen5(sample, out, err);
	}
	return decode_unusual(sample, out, err);
}

int hwpmu_ibs_op_decode_registers(const struct hwpmu_ibs_registers *registers,
				  struct hwpmu_ibs_op *out, struct hwpmu_error *err)
{
	uint64_t storage[HWP_IBS_MAX_REGISTERS];
	struct hwp_ibs_payload payload;
	int rc = hwp_ibs_payload_from(registers, storage, &payload, err);

	if (rc == 0)
		rc = hwp_ibs_check_size("op", payload.count * sizeof(uint64_t) + sizeof(uint32_t),
					FIXED_REGISTERS, err);
	return rc < 0 ? rc : decode_to_any_size(&payload, out, err);
}
