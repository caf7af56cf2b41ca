package disk_test

import (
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
	// open ../vote: invalid argument: not a plain file name
}
