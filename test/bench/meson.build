executable('icrc-bench', 'icrc_bench.c', dependencies: [wire, jansson])
