/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/loader/copies.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const struct library libraries[LIBRARIES] = {
	[VERBS] = {"libibverbs", "libibverbs.so.1", "IBVERBS_", "RDMAV_FORK_SAFE",
		   CRAG_STOCK_VERBS},
	[RDMACM] = {"librdmacm", "librdmacm.so.1", "RDMACM_", "misc/rdma_cm/abi_version",
		    CRAG_STOCK_RDMACM},
};

bool
crag_file(const char *name, char path[PATH_MAX])
{
	Dl_info self;
	const char *slash = dladdr(libraries, &self) ? strrchr(self.dli_fname, '/') : NULL;

	return slash && snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - self.dli_fname),
				 self.dli_fname, name) < PATH_MAX;
}

bool
is_loaded(const struct link_map *any, const char *path)
{
	while (any->l_prev)
		any = any->l_prev;
	while (any && strcmp(any->l_name, path) != 0)
		any = any->l_next;
	return any;
}

const ElfW(Dyn) * dynamic_entry(const struct link_map *object, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry;
	return NULL;
}

/* The loader relocates only some of these entries. */
static const char *
dynamic_table(const struct link_map *object, ElfW(Sxword) tag)
{
	const ElfW(Dyn) *entry = dynamic_entry(object, tag);

	if (!entry)
		return NULL;

	ElfW(Addr) address = entry->d_un.d_ptr;

	return (const char *)(address < object->l_addr ? object->l_addr + address : address);
}

bool
is_linked_as(const struct link_map *object, const char *name, const struct library *library)
{
	const char *strings = dynamic_table(object, DT_STRTAB);

	for (const char *at = dynamic_table(object, DT_VERNEED); at && strings;) {
		const ElfW(Verneed) *file = (const void *)at;
		const ElfW(Vernaux) *node = (const void *)(at + file->vn_aux);

		if (!strcmp(strings + file->vn_file, name))
			return !strncmp(strings + node->vna_name, library->node_prefix,
					strlen(library->node_prefix));
		at = file->vn_next ? at + file->vn_next : NULL;
	}
	return false;
}

/* The loader passes over a library for another machine. */
static bool
suits_this_process(const ElfW(Ehdr) * header, size_t size)
{
	extern const ElfW(Ehdr) own_header __asm__("__ehdr_start")
		__attribute__((visibility("hidden")));

	return size >= sizeof(*header) && header->e_machine == own_header.e_machine &&
	       header->e_ident[EI_CLASS] == own_header.e_ident[EI_CLASS];
}

/* Crag's own library and other stand-ins lack the mark. */
static bool
is_copy(const char *path, const struct library *library)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat file;

	if (fd < 0)
		return false;

	void *bytes = fstat(fd, &file) ? MAP_FAILED
				       : mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	close(fd);
	if (bytes == MAP_FAILED)
		return false;

	bool found = suits_this_process(bytes, file.st_size) &&
		     memmem(bytes, file.st_size, library->mark, strlen(library->mark));

	munmap(bytes, file.st_size);
	return found;
}

bool
find_copy(struct link_map *object, const char *name, const struct library *library,
	  char path[PATH_MAX])
{
	Dl_serinfo size;

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_copy(path, library);
	if (dlinfo(object, RTLD_DI_SERINFOSIZE, &size))
		return false;

	Dl_serinfo *search = alloca(size.dls_size);
	const Dl_serpath *folders = search->dls_serpath;

	search->dls_size = size.dls_size;
	search->dls_cnt = size.dls_cnt;
	if (dlinfo(object, RTLD_DI_SERINFO, search))
		return false;
	for (unsigned int i = 0; i < search->dls_cnt; i++)
		if (snprintf(path, PATH_MAX, "%s/%s", folders[i].dls_name, name) < PATH_MAX &&
		    is_copy(path, library))
			return true;
	return false;
}
