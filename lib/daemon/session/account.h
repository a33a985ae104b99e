/* SPDX-License-Identifier: BSD-3-Clause */
/* What one user holds of one device, over all of that user's clients. For the control thread. */
#pragma once

#include <sys/queue.h>
#include <time.h>

#include "abi/socket.h"
#include "daemon/base/closer.h"
#include "daemon/base/helper.h"
#include "daemon/base/log.h"
#include "daemon/config/quota.h"
#include "roce/core/worker.h"

struct crag_account {
	LIST_ENTRY(crag_account) link;
	uid_t uid;
	struct crag_allowance {
		uint64_t used;
		uint64_t limit;
		time_t next_line; /* the log tells of each quota only now and then */
	} quota[CRAG_QUOTA_END];
	enum crag_quota exceeded; /* by the latest take that failed */
	struct crag_log_budget log;
	struct crag_closer *closer;
	struct crag_helper *helper;
	uint32_t qps; /* that it has made. Another user may keep an XRC target open */
	/* These two are the engines'. */
	struct crag_atomic_claims claims;
	struct crag_tenant tenants[CRAG_MAX_ENGINES];
};

LIST_HEAD(crag_accounts, crag_account);

/* Makes it if need be; NULL for want of memory. It lasts while it has a connection. */
struct crag_account *crag_account_of(struct crag_accounts *accounts, uid_t uid,
				     const struct crag_quotas *quotas, unsigned int devices,
				     int helper_wake);
/* What it holds above a limit stays, and it can take no more until it is below. */
void crag_account_set_limits(struct crag_account *account, const struct crag_quotas *quotas,
			     unsigned int devices);
/* For a restart, once every helper is idle. */
void crag_accounts_carry(struct crag_image *image, struct crag_accounts *accounts, int helper_wake);

/* Collects what the users' helpers have done. */
void crag_accounts_collect(struct crag_accounts *accounts);
/* Call it every so often. It frees the accounts that have nothing left to remember; or all. */
void crag_accounts_tidy(struct crag_accounts *accounts, bool all);

/* Whether that much more is within the quota. If not, the log says so. A NULL account has none. */
bool crag_account_allows(struct crag_account *account, enum crag_quota quota, uint64_t amount);
/* The same, and then counts it. */
bool crag_account_take(struct crag_account *account, enum crag_quota quota, uint64_t amount);
/* Takes both, or neither. */
bool crag_account_take_with_descriptors(struct crag_account *account, enum crag_quota quota,
					unsigned int descriptors);
void crag_account_give(struct crag_account *account, enum crag_quota quota, uint64_t amount);

/* Says which quota was in the way last, and the cure. */
void crag_account_explain(const struct crag_account *account, char why[CRAG_WHY_MAX]);
