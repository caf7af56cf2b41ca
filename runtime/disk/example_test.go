package disk_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/rpcgen/rpcgen/runtime/disk"
)

func ExampleWriteFile() {
	scratch, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)

	// In a simulation, files would be the node's Disk.
	files, err := disk.Dir(filepath.Join(scratch, "var", "raft"))
	if err != nil {
		log.Fatal(err)
	}
	for _, term := range []string{"term 1", "term 2"} {
		if err := disk.WriteFile(files, "vote", []byte(term)); err != nil {
			log.Fatal(err)
		}
	}
	vote, _ := disk.ReadFile(files, "vote")
	names, _ := files.List()
	fmt.Println(string(vote), names)

	_, err = disk.ReadFile(files, "../vote")
	fmt.Println(err)
	// Output:
	// term 2 [vote]
	// open ../vote: invalid argument: not a name such as "log" or "wal/0001"
}

func ExampleFS_lockFile() {
	scratch, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)

	files, err := disk.Dir(scratch)
	if err != nil {
		log.Fatal(err)
	}
	if err := files.MkdirAll("store/wal"); err != nil {
		log.Fatal(err)
	}
	lock, err := files.LockFile("store/LOCK")
	if err != nil {
		log.Fatal(err)
	}
	defer lock.Close()

	_, err = files.LockFile("store/LOCK")
	fmt.Println(errors.Is(err, disk.ErrLocked))
	entries, _ := files.ReadDir("store")
	fmt.Println(entries)
	// Output:
	// true
	// [- LOCK d wal/]
}
