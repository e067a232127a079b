/*
 * Redirecting calls of the C library as a preloaded library would, but in a running process. No
 * code is changed: only the addresses that binaries have bound, and those that the loader will
 * find.
 */
#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guard.h"

struct work {
	const struct redirection *all;
	size_t count;
	uintptr_t library; /* the address at which the C library is loaded */
	bool has_failed;
};

static int protection_at(const struct dl_phdr_info *binary, uintptr_t address)
{
	for (size_t i = 0; i < binary->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &binary->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    address - binary->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return PROT_READ | PROT_EXEC;
	}
	return PROT_READ;
}

/* The kernel adds 0 to it. Emulators only pretend to follow madvise(), which could tell too. */
static bool can_write(uintptr_t *slot)
{
	int unused = 0;

	return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, slot,
		       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static bool store(const struct dl_phdr_info *binary, uintptr_t *slot, uintptr_t value)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	char *page = (char *)slot - (uintptr_t)slot % size;
	int protection = protection_at(binary, (uintptr_t)slot);
	bool is_writable = can_write(slot);

	if (!is_writable && mprotect(page, size, protection | PROT_WRITE) < 0)
		return false;
	__atomic_store_n(slot, value, __ATOMIC_RELEASE);
	return is_writable || mprotect(page, size, protection) == 0;
}

/* The slot holds an address less the bias. */
static void redirect_slot(struct work *work, const struct dl_phdr_info *binary, uintptr_t *slot,
			  uintptr_t bias)
{
	for (size_t i = 0; i < work->count; i++)
		if (*work->all[i].original && *slot + bias == (uintptr_t)*work->all[i].original)
			work->has_failed |=
				!store(binary, slot, (uintptr_t)work->all[i].replacement - bias);
}

static uintptr_t dynamic_value(const struct dl_phdr_info *binary, ElfW(Sxword) tag)
{
	for (size_t i = 0; i < binary->dlpi_phnum; i++) {
		const ElfW(Dyn) *entry =
			(const void *)(binary->dlpi_addr + binary->dlpi_phdr[i].p_vaddr);

		for (; binary->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if (entry->d_tag == tag)
				return entry->d_un.d_val;
	}
	return 0;
}

static void *dynamic_table(const struct dl_phdr_info *binary, ElfW(Sxword) tag)
{
	uintptr_t address = dynamic_value(binary, tag);

	return (void *)(address && address < binary->dlpi_addr ? address + binary->dlpi_addr
							       : address);
}

/* Going by the address takes in each alias. The names follow the symbols. */
static int redirect_exports(struct dl_phdr_info *binary, size_t size, void *user)
{
	struct work *work = user;
	ElfW(Sym) *symbol = dynamic_table(binary, DT_SYMTAB);
	const ElfW(Sym) *end = dynamic_table(binary, DT_STRTAB);

	(void)size;
	for (; binary->dlpi_addr == work->library && symbol && symbol + 1 <= end; symbol++)
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
			redirect_slot(work, binary, (uintptr_t *)&symbol->st_value,
				      binary->dlpi_addr);
	return 0;
}

static void redirect_relocations(struct work *work, const struct dl_phdr_info *binary,
				 const ElfW(Rela) * table, size_t first, size_t bytes)
{
	for (size_t i = first; table && i < bytes / sizeof(*table); i++)
		if (ELF64_R_SYM(table[i].r_info) && table[i].r_offset % sizeof(uintptr_t) == 0)
			redirect_slot(work, binary,
				      (uintptr_t *)(binary->dlpi_addr + table[i].r_offset), 0);
}

static int redirect_imports(struct dl_phdr_info *binary, size_t size, void *user)
{
	(void)size;
	redirect_relocations(user, binary, dynamic_table(binary, DT_JMPREL), 0,
			     dynamic_value(binary, DT_PLTRELSZ));
	redirect_relocations(user, binary, dynamic_table(binary, DT_RELA),
			     dynamic_value(binary, DT_RELACOUNT), dynamic_value(binary, DT_RELASZ));
	return 0;
}

/* False if another library, such as a sanitizer's, has come between already. */
static bool find_originals(struct work *work)
{
	void *library = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *map = NULL;
	bool ok = library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0;

	for (size_t i = 0; ok && i < work->count; i++) {
		void *original = dlsym(library, work->all[i].name);

		ok = original == dlsym(RTLD_DEFAULT, work->all[i].name);
		if (ok)
			*work->all[i].original = original;
	}
	work->library = map ? map->l_addr : 0;
	if (library)
		dlclose(library);
	return ok;
}

bool redirect_calls(const struct redirection *all, size_t count)
{
#if defined(__x86_64__) || defined(__aarch64__)
	const bool calls_through_words = true;
#else
	const bool calls_through_words = false;
#endif
	struct work work = { all, count };

	if (!calls_through_words || !find_originals(&work))
		return false;
	/* In this order, a call that is bound meanwhile is not missed. */
	dl_iterate_phdr(redirect_exports, &work);
	dl_iterate_phdr(redirect_imports, &work);
	for (size_t i = 0; i < count; i++)
		work.has_failed |=
			*all[i].original && dlsym(RTLD_DEFAULT, all[i].name) != all[i].replacement;
	return !work.has_failed;
}
