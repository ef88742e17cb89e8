-- Names in braces are the tables' sizes. The filters in queries.toml find rows even at a small scale.
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text RETURN choices[random(1, cardinality(choices))];
CREATE FUNCTION supplier_of(part integer, choice integer) RETURNS integer
RETURN 1 + (part * 7 + choice * ({suppliers} / 4)) % {suppliers};

-- Each of these replaces the rows with the given keys by new random ones.
CREATE PROCEDURE draw_suppliers(keys integer[]) BEGIN ATOMIC
  DELETE FROM supplier WHERE s_suppkey = ANY (keys);
  INSERT INTO supplier
  SELECT k, 'Supplier ' || k, random(0, 9), random(-999.00, 9999.00),
         CASE WHEN random() < 0.05 THEN 'customers sent complaints' ELSE md5(k::text) END
  FROM unnest(keys) k;
END;

CREATE PROCEDURE draw_parts(keys integer[]) BEGIN ATOMIC
  DELETE FROM part WHERE p_partkey = ANY (keys);
  DELETE FROM partsupp WHERE ps_partkey = ANY (keys);
  INSERT INTO part
  SELECT k, pick('moss', 'slate', 'amber', 'plum', 'sand') || ' ' || pick('moss', 'ink', 'rust', 'teal'),
         'Brand ' || random(1, 8), pick('promo', 'plain', 'fine') || ' ' || pick('tin', 'brass', 'steel'),
         random(1, 20), pick('bag', 'box', 'jar', 'drum')
  FROM unnest(keys) k;
  INSERT INTO partsupp
  SELECT k, supplier_of(k, choice), random(1, 200), random(1.00, 900.00)
  FROM unnest(keys) k, generate_series(0, 3) choice;
END;

CREATE PROCEDURE draw_customers(keys integer[]) BEGIN ATOMIC
  DELETE FROM customer WHERE c_custkey = ANY (keys);
  INSERT INTO customer
  SELECT k, 'Customer ' || k, random(0, 9), random(10, 19) || '-' || random(100000, 999999),
         random(-999.00, 9999.00), pick('building', 'cars', 'furniture', 'household', 'machinery')
  FROM unnest(keys) k;
END;

-- One in twenty is left out, so that orders also come and go. Every third customer never orders.
CREATE PROCEDURE draw_orders(keys integer[]) BEGIN ATOMIC
  DELETE FROM lineitem WHERE l_orderkey = ANY (keys);
  DELETE FROM orders WHERE o_orderkey = ANY (keys);
  WITH added AS (
    INSERT INTO orders
    SELECT k, 3 * random(0, {customers} / 3 - 1) + random(1, 2), pick('F', 'O'), random(100.00, 400000.00),
           date '2020-01-01' + random(0, 1460), pick('1 urgent', '2 high', '3 medium', '4 low', '5 none'),
           CASE WHEN random() < 0.1 THEN 'special packing requests' ELSE md5(k::text) END
    FROM unnest(keys) k WHERE random() < 0.95
    RETURNING o_orderkey, o_orderdate
  ), lines AS (
    SELECT *, random(1, {parts}) AS part, o_orderdate + random(1, 120) AS shipped
    FROM added, generate_series(1, 1 + o_orderkey % 7) line
  )
  INSERT INTO lineitem
  SELECT o_orderkey, line, part, supplier_of(part, random(0, 3)), random(1, 50), random(900.00, 90000.00),
         random(0.00, 0.10), random(0.00, 0.08), pick('A', 'N', 'R'), pick('F', 'O'), shipped,
         o_orderdate + random(30, 90), shipped + random(1, 30), pick('air', 'mail', 'rail', 'ship', 'truck')
  FROM lines;
END;

-- A fractional number of keys is rounded at random, so that small tables change at the same rate.
CREATE FUNCTION some_keys(size integer, fraction float8) RETURNS integer[]
RETURN ARRAY(SELECT DISTINCT random(1, size) FROM generate_series(1, floor(size * fraction + random())::integer));
CREATE FUNCTION all_keys(size integer) RETURNS integer[] RETURN ARRAY(SELECT generate_series(1, size));

CREATE PROCEDURE churn(fraction float8) LANGUAGE plpgsql AS $$ BEGIN
  CALL draw_suppliers(some_keys({suppliers}, fraction));
  CALL draw_parts(some_keys({parts}, fraction));
  CALL draw_customers(some_keys({customers}, fraction));
  CALL draw_orders(some_keys({orders}, fraction));
END $$;

INSERT INTO region SELECT n, 'Region ' || n FROM generate_series(0, 4) n;
INSERT INTO nation SELECT n, 'Nation ' || n, n % 5 FROM generate_series(0, 9) n;
CALL draw_suppliers(all_keys({suppliers}));
CALL draw_parts(all_keys({parts}));
CALL draw_customers(all_keys({customers}));
CALL draw_orders(all_keys({orders}));
