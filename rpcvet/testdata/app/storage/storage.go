// Package storage knows nothing of loops.
package storage

import "os"

type Backend interface {
	Load(key string) (string, error)
}

type disk struct{}

func Disk() Backend { return disk{} }

func (disk) Load(key string) (string, error) { return read(key) }

func read(path string) (string, error) {
	data, err := os.ReadFile(path)
	return string(data), err
}

type Memory map[string]string

func (m Memory) Load(key string) (string, error) { return m[key], nil }
