-- A pgbench script: someone other than Marta places an order.
\set customer random(2, 500)
\set cents random(500, 10000)
INSERT INTO orders (customer_id, amount) VALUES (:customer, :cents / 100.0);
