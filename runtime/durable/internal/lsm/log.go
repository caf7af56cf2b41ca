package lsm

import (
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A log has a frame for each batch of commits that the tables lack.
type log struct {
	file disk.File
	end  place // of the last frame that is durable
}

// append makes a frame durable. After a failure, the next frame takes its place.
func (l *log) append(frame []byte) error {
	if _, err := l.file.WriteAt(l.end.seal(frame), l.end.offset); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	l.end.offset += int64(len(frame))
	// With this empty frame after it, damage to the last one does not look like a torn write. Nothing else depends on it.
	_, _ = l.file.WriteAt(l.end.seal(newFrame()), l.end.offset)
	return nil
}

// readLog returns a log's entries, without those of a torn tail.
func readLog(files disk.FS, name string) (all []entry, err error) {
	data, err := disk.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	for at := (place{name, 0}); ; {
		body, err := at.open(data[at.offset:])
		if rpc.CodeOf(err) == rpc.DataLoss {
			// A frame is written only once the one before it is durable.
			for later := at.offset + 1; later < int64(len(data)); later++ {
				if (place{name, later}).hasHeader(data[later:]) {
					return nil, err
				}
			}
			return all, nil
		} else if err != nil {
			return nil, err
		}
		entries, err := at.entries(body)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
		at.offset += int64(headerSize + len(body))
	}
}
