executable('icrc-bench', 'icrc_bench.c', dependencies: [wire, jansson])
executable('line-bench', 'line_bench.c', dependencies: threads)
