/* SPDX-License-Identifier: BSD-3-Clause */
/* What went wrong, as one end saw it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum failure_kind {
	FAILURE_NONE,
	FAILURE_EXPLAINED, /* `what` has the cure too */
	FAILURE_NO_CM_ANSWER,
	FAILURE_WRONG_KEY,
	FAILURE_REJECTED,   /* the code is the CM's reason */
	FAILURE_COMPLETION, /* the code is its status */
	FAILURE_PEER_GONE,
	FAILURE_WRONG_DATA,
};

struct failure {
	enum failure_kind kind;
	int code;
	char what[512];
};

/* Always false, for the caller to return. */
bool failure_set(struct failure *failure, enum failure_kind kind, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
