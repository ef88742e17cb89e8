-- The shop's operational database.
CREATE TABLE city (
  id   integer PRIMARY KEY,
  name text NOT NULL
);
CREATE TABLE customer (
  id      integer PRIMARY KEY,
  name    text NOT NULL,
  email   text NOT NULL,
  city_id integer NOT NULL REFERENCES city
);
CREATE TABLE orders (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer_id integer NOT NULL REFERENCES customer,
  amount      numeric(10, 2) NOT NULL,
  placed_at   timestamptz NOT NULL DEFAULT now()
);

INSERT INTO city VALUES (1, 'Lisbon'), (2, 'Oslo'), (3, 'Ghent'), (4, 'Turin');

INSERT INTO customer VALUES (1, 'Marta', 'marta@example.com', 1);
INSERT INTO orders (customer_id, amount, placed_at)
VALUES (1, 120, now() - interval '9 days'), (1, 80, now() - interval '2 days');

INSERT INTO customer
SELECT n, 'Customer ' || n, 'customer' || n || '@example.com', 1 + n % 4 FROM generate_series(2, 500) n;
INSERT INTO orders (customer_id, amount, placed_at)
SELECT 2 + n % 499, 5 + n * 37 % 9500 / 100.0, now() - n * interval '1 minute' FROM generate_series(1, 20000) n;
