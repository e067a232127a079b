#include "rig.h"

int rig_try_open(struct hwpmu_symbols **out, struct hwpmu_error *err)
{
	struct utsname here;
	int rc = hwp_symbols_create(NULL, NULL, out, err);

	ck_assert_int_eq(uname(&here), 0);
	if (rc == 0)
		hwp_copy_string((*out)->provenance.kernel, sizeof((*out)->provenance.kernel),
				here.release);
	return rc;
}

struct hwpmu_symbols *rig_open(void)
{
	struct hwpmu_symbols *symbols;
	struct hwpmu_error err;

	ASSERT_OK(rig_try_open(&symbols, &err));
	return symbols;
}

int rig_map(struct hwpmu_symbols *symbols, uint64_t address, uint64_t length, uint64_t offset,
	    const char *path, struct hwpmu_error *err)
{
	struct hwpmu_record record = { HWPMU_RECORD_MAP, .pid = RIG_PID,   .address = address,
				       .length = length, .offset = offset, .name = path };

	return symbols->observer.record(&symbols->observer, &record, err);
}
