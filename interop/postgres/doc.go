// Package postgres tests contrib/postgres on a real server, from Debian's package postgresql.
package postgres
