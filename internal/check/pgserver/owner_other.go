//go:build !linux

package pgserver

import (
	"errors"
	"syscall"
)

func unprivileged(...string) (*syscall.SysProcAttr, error) {
	return nil, errors.New("starting PostgreSQL needs Linux")
}
