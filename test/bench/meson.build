executable('icrc-bench', 'icrc_bench.c', dependencies: [wire, jansson])
executable('line-bench', 'line_bench.c', dependencies: threads)
executable('verbs-bench', 'verbs_bench.c', link_with: e2e_support,
	include_directories: '../e2e', dependencies: ibverbs)
executable('verbs-gap', 'verbs_gap.c', link_with: e2e_support,
	include_directories: '../e2e', dependencies: ibverbs)
