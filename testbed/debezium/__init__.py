"""Throwaway Kafka brokers, Debezium connectors and MariaDB servers, and events written by hand."""
