/* SPDX-License-Identifier: BSD-3-Clause */
/* rsockets are the stock library's. Its calls come back to this one, so they run on Crag's ids. */
#pragma once

#include <stdbool.h>

/* rdma_create_id sets it, which shows that the stock library's call has come here. */
extern _Thread_local bool rcm_id_was_asked_for;

/* Takes a synchronous id's descriptor, and returns the one to use in its place. */
int rcm_rsocket_renumber(int fd);
