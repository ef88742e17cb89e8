-- Each order points at the version of its customer that was valid when it was placed.
SELECT o.id, o.placed_at, o.amount, c.version_id AS customer_version_id
FROM shop.orders o
LEFT JOIN dim_customer c ON c.id = o.customer_id AND as_of(c, o.placed_at)
