// SPDX-License-Identifier: MIT OR GPL-2.0
/* Encodes requests for counters, and decodes the hypervisor's answer without trusting it. */
#include "hv24x7.h"

static bool answers_in_halves(const struct hwpmu_24x7 *hv, const struct hwpmu_24x7_address *address)
{
	return hv->platform.version > 1 && hv->platform.smt8 && address->domain != HWP_24X7_CHIP;
}

static void encode_request(const struct hwpmu_24x7 *hv, const struct hwpmu_24x7_address *address,
			   struct hwpmu_24x7_request *request)
{
	request->domain = address->domain;
	request->data_size = cpu_to_be16(sizeof(u64));
	request->offset = cpu_to_be32(address->offset);
	request->first_partition = cpu_to_be16(address->partition);
	request->max_partitions = cpu_to_be16(1);
	request->first_index = cpu_to_be16(address->index);
	request->max_indexes = cpu_to_be16(1);

	if (answers_in_halves(hv, address)) {
		request->max_thread_groups = HWPMU_24X7_ALL_THREAD_GROUPS;
	} else if (hv->platform.version > 1 && address->domain != HWP_24X7_CHIP) {
		/* Two four-thread cores share one set of counters, a thread group each. */
		request->first_thread_group = address->index % 2;
		request->max_thread_groups = 1;
	}
}

static void encode_requests(struct hwpmu_24x7 *hv, const struct hwpmu_24x7_query *queries,
			    unsigned int count)
{
	size_t size = HWPMU_24X7_REQUEST_SIZE(hv->platform.version);
	struct hwpmu_24x7_request_head *head = hv->requests;
	void *next = head + 1;
	unsigned int i;

	memset(hv->requests, 0, sizeof(*head) + count * size);
	head->version = hv->platform.version;
	head->count = count;
	for (i = 0; i < count; i++, next += size)
		encode_request(hv, &queries[i].address, next);
}

/* Decodes the result at *position, and moves that past it. */
static int decode_result(const struct hwpmu_24x7 *hv, size_t *position, unsigned int request,
			 struct hwpmu_24x7_query *query)
{
	size_t head_size = HWPMU_24X7_ELEMENT_HEAD_SIZE(hv->platform.version);
	size_t element_size = head_size + sizeof(u64);
	const struct hwpmu_24x7_result *result = hv->results + *position;
	unsigned int elements;

	*position += sizeof(*result);
	if (*position > HWPMU_24X7_BUFFER_SIZE || result->request != request || !result->complete)
		return -EIO;

	/* No element at all means that there is no such chip, core or virtual CPU. */
	elements = be16_to_cpu(result->element_count);
	if (elements == 0 || (elements > 1 && !answers_in_halves(hv, &query->address)))
		return -EIO;
	if (be16_to_cpu(result->data_size) != sizeof(u64) ||
	    elements * element_size > HWPMU_24X7_BUFFER_SIZE - *position)
		return -EIO;

	for (query->value = 0; elements; elements--, *position += element_size)
		query->value += be64_to_cpup(hv->results + *position + head_size);
	return 0;
}

static int decode_results(const struct hwpmu_24x7 *hv, struct hwpmu_24x7_query *queries,
			  unsigned int count, u64 *catalog_version)
{
	const struct hwpmu_24x7_result_head *head = hv->results;
	size_t position = sizeof(*head);
	unsigned int i;
	int ret = 0;

	if (head->version != hv->platform.version || head->count != count)
		return -EIO;
	*catalog_version = be64_to_cpu(head->catalog_version);
	for (i = 0; i < count && !ret; i++)
		ret = decode_result(hv, &position, i, &queries[i]);
	return ret;
}

int hwpmu_24x7_query(struct hwpmu_24x7 *hv, struct hwpmu_24x7_query *queries, unsigned int count,
		     u64 *catalog_version)
{
	unsigned long flags;
	int ret = -EIO;

	raw_spin_lock_irqsave(&hv->buffer_lock, flags);
	encode_requests(hv, queries, count);
	if (!hv->ops->get_data(hv->requests, hv->results))
		ret = decode_results(hv, queries, count, catalog_version);
	raw_spin_unlock_irqrestore(&hv->buffer_lock, flags);
	return ret;
}
