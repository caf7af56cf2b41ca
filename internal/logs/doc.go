// Package logs bounds the rate of the library's own log records.
package logs
