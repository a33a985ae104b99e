/* SPDX-License-Identifier: BSD-3-Clause */
/* How the lcores are shared among the devices. */
#include "daemon/config/plan.h"

#include <criterion/criterion.h>

#define EXPECT(plan, ...)                                                                          \
	do {                                                                                       \
		const unsigned int wanted[] = {__VA_ARGS__};                                       \
		cr_assert_eq((plan).lcore_count, sizeof(wanted) / sizeof(*wanted));                \
		cr_assert_arr_eq((plan).lcores, wanted, sizeof(wanted));                           \
	} while (0)

Test(plan, each_device_gets_the_lcores_of_its_node)
{
	struct crag_plan plans[] = {{.node = 1}, {.node = 0}};

	crag_plan_share(plans, 2, (struct crag_lcore[]){{2, 0}, {3, 1}, {4, 0}, {5, 1}}, 4);
	EXPECT(plans[0], 3, 5);
	EXPECT(plans[1], 2, 4);
}

Test(plan, a_device_with_none_near_takes_what_the_others_leave)
{
	struct crag_plan plans[] = {{.node = -1}, {.node = 0}};

	crag_plan_share(plans, 2, (struct crag_lcore[]){{0, 0}, {1, 1}, {2, 1}}, 3);
	EXPECT(plans[0], 1, 2);
	EXPECT(plans[1], 0);
}
