package simdisk

import (
	"fmt"
	"slices"
	"time"
)

// An inode is a folder, or a file's contents: as reads see them, and as the medium has them.
type inode struct {
	visible, durable []byte
	unsynced         []change
	settled          int // how many changes came before those
	failedSyncs      int
	folder, locked   bool
	modified         time.Time
}

func newInode(folder bool) *inode { return &inode{folder: folder, modified: time.Now()} }

// A change writes data at an offset or, with no data, truncates there.
type change struct {
	at   int
	data []byte
}

func (c change) apply(contents []byte) []byte {
	if short := c.at + len(c.data) - len(contents); short > 0 {
		contents = append(contents, make([]byte, short)...)
	}
	if len(c.data) == 0 {
		return contents[:c.at]
	}
	copy(contents[c.at:], c.data)
	return contents
}

func (n *inode) change(c change) {
	n.visible = c.apply(n.visible)
	n.unsynced = append(n.unsynced, c)
	n.modified = time.Now()
}

// changes counts all that the file has had.
func (n *inode) changes() int { return n.settled + len(n.unsynced) }

// settle takes out and returns those of the file's first count changes that are still unsynced.
func (n *inode) settle(count int) []change {
	count = max(count-n.settled, 0)
	taken := slices.Clone(n.unsynced[:count])
	n.unsynced, n.settled = slices.Delete(n.unsynced, 0, count), n.settled+count
	return taken
}

// persist moves changes to the medium.
func (n *inode) persist(changes []change) {
	for _, c := range changes {
		n.durable = c.apply(n.durable)
	}
}

// What a crash does to one of the unsynced changes. The earlier ones are kept.
const (
	lostWithTheRest = iota
	keptWithTheRest
	torn
	lostAlone
	fates
)

// crash returns what became of the unsynced changes, if there were any.
func (n *inode) crash(choose func(n int) int) (fate string) {
	kept := n.settle(n.changes())
	if total := len(kept); total > 0 {
		how := choose(fates)
		at := 0
		if how != keptWithTheRest {
			at = choose(total)
		}
		switch victim := &kept[at]; {
		case how == keptWithTheRest:
			fate = fmt.Sprintf("all %d unsynced changes survive", total)
		case how == torn && len(victim.data) > 1:
			whole := len(victim.data)
			victim.data = victim.data[:1+choose(whole-1)]
			kept = kept[:at+1]
			fate = fmt.Sprintf("unsynced change %d of %d is torn after %d of %d bytes", at+1, total, len(victim.data), whole)
		case how == lostAlone && at < total-1:
			kept = slices.Delete(kept, at, at+1)
			fate = fmt.Sprintf("unsynced change %d of %d is lost, and the later ones survive", at+1, total)
		default:
			kept = kept[:at]
			fate = fmt.Sprintf("the last %d of %d unsynced changes are lost", total-at, total)
		}
	}
	n.persist(kept)
	n.visible = slices.Clone(n.durable)
	return fate
}
