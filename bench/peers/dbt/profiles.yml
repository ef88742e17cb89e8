shop:
  target: bench
  outputs:
    bench:
      type: duckdb
      path: shop.duckdb
