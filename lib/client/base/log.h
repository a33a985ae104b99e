/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the user on stderr why a call was refused, as $CRAG_LOG allows. Any thread may call it. */
#pragma once

#include <errno.h>

enum vb_log_level {
	VB_LOG_QUIET,
	VB_LOG_REFUSAL,
	VB_LOG_DEBUG, /* also the refusals that programs provoke to learn what a device can do */
};

void vb_log(enum vb_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline enum vb_log_level
vb_log_level_of(int err)
{
	return err == -EOPNOTSUPP || err == -ENODATA ? VB_LOG_DEBUG : VB_LOG_REFUSAL;
}

/* For the news that there is no daemon. After `crag activate`, a program has not asked for one. */
enum vb_log_level vb_log_level_of_absence(void);

/* Logs the reason and gives `err`, a negative errno. */
#define vb_refuse(err, ...) (vb_log(vb_log_level_of(err), __VA_ARGS__), (err))
#define vb_refuse_for_absence(...) (vb_log(vb_log_level_of_absence(), __VA_ARGS__), -ENODEV)
