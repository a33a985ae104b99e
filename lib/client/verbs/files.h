/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a descriptor of the file behind a shared mapping. Any thread may call these. */
#pragma once

#include "client/verbs/maps.h"

struct vb_file {
	int fd; /* or -1 */
	bool borrowed;
};

struct vb_file vb_file_find(const struct vb_vma *vma);
void vb_file_release(struct vb_file file);
