-- headrace.toml gives this model a history: one version for each commit that changes a customer's row.
SELECT customer.id, customer.name, customer.email, city.name AS city
FROM shop.customer
JOIN shop.city ON city.id = customer.city_id
