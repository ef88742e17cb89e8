"""Cities, customers and orders. A transaction adds an order, and updates two orders and a customer."""

from bench.workloads.workload import Workload, random_id, transactions
from testbed import Model

CITIES = 1000
CHANGES_PER_STEP = 4

# The workload updates `points`, so each customer update reaches all of that customer's orders.
ORDER_LINES = Model(
    """SELECT o.id, o.amount, o.note, o.placed_at, c.name AS customer, c.points, t.name AS city
    FROM src.orders o JOIN src.customer c ON c.id = o.customer_id JOIN src.city t ON t.id = c.city_id""",
    refresh="incremental",
)
DIM_CUSTOMER = Model(
    """SELECT c.id, c.name, c.points, t.name AS city
    FROM src.customer c JOIN src.city t ON t.id = c.city_id""",
    key=["id"],
    history=True,
    refresh="incremental",
)
CITY_REVENUE = Model(
    "SELECT city, count(*) AS orders, sum(amount) AS revenue FROM order_lines GROUP BY city",
    refresh="incremental",
)
WITHOUT_HISTORY = {"order_lines": ORDER_LINES, "city_revenue": CITY_REVENUE}
STAR = {"dim_customer": DIM_CUSTOMER} | WITHOUT_HISTORY


def shop(orders: int, steps: int = 0) -> Workload:
    """The source also gets the procedures `update_some()` and `step()`, for live loads."""
    customers = max(orders // 10, 1)
    return Workload(
        name="shop",
        schema="""
            CREATE TABLE city (id integer NOT NULL, name text NOT NULL);
            CREATE TABLE customer (id integer NOT NULL, name text NOT NULL, city_id integer, points integer);
            CREATE TABLE orders (id bigserial, customer_id integer, amount numeric(12, 2), note text,
                                 placed_at timestamptz)""",
        indexes="""
            ALTER TABLE city ADD PRIMARY KEY (id);
            ALTER TABLE customer ADD PRIMARY KEY (id);
            ALTER TABLE orders ADD PRIMARY KEY (id);
            CREATE INDEX ON orders (customer_id)""",
        load=f"""
            INSERT INTO city SELECT n, 'City ' || n FROM generate_series(1, {CITIES}) n;
            INSERT INTO customer
            SELECT n, 'Customer ' || n, random(1, {CITIES}), 0 FROM generate_series(1, {customers}) n;
            INSERT INTO orders (customer_id, amount, note, placed_at)
            SELECT random(1, {customers}), random(1.00, 500.00), md5(n::text), now() - n * interval '1 s'
            FROM generate_series(1, {orders}) n;

            CREATE PROCEDURE update_some() LANGUAGE plpgsql AS $$ BEGIN
              UPDATE orders SET amount = amount + 1 WHERE id = {random_id(orders)};
              UPDATE orders SET amount = amount + 1 WHERE id = {random_id(orders)};
              UPDATE customer SET points = points + 1 WHERE id = {random_id(customers)};
            END $$;
            CREATE PROCEDURE step() LANGUAGE plpgsql AS $$ BEGIN
              INSERT INTO orders (customer_id, amount, note, placed_at)
              VALUES (random(1, {customers}), random(1.00, 500.00), md5(random()::text), now());
              CALL update_some();
            END $$""",
        backlog=transactions(steps, "CALL step()"),
        changes=steps * CHANGES_PER_STEP,
        projects={"staging": {}, "join": {"order_lines": ORDER_LINES}, "star": STAR},
        versions={"dim_customer": customers + steps},
    )
