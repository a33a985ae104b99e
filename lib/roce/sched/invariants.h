/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What must hold between two rounds. The simulation checks it after every step; the daemon never
 * calls these. Each returns NULL, or the text of a rule that is broken.
 */
#pragma once

#include "roce/core/qp.h"

const char *crag_worker_check(const struct crag_worker *worker);
const char *crag_qp_check(const struct crag_qp *qp);
