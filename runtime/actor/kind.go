package actor

import (
	"fmt"
	"hash/fnv"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Register makes M a type that actors can receive, and that [Ask] can get as a
// reply. Call it from an init function of the package that declares M:
//
//	func init() { actor.Register("chat.Message", MessageCodec()) }
//
// The name stands for the type between nodes and in saved actors, so it must stay
// as it is. Register panics if the name or the type has been registered otherwise.
func Register[M any](name string, codec wire.Codec[M]) {
	k, t := newKind(name, codec), reflect.TypeFor[M]()
	kinds.Lock()
	defer kinds.Unlock()
	all := map[uintptr]anyKind{}
	if old := kinds.byType.Load(); old != nil {
		all = maps.Clone(*old)
	}
	for _, other := range all {
		if otherType := other.label().goType; (otherType == t) != (other.label().hash == k.hash) {
			panic(fmt.Sprintf("actor: cannot register %v as %q: %v is registered as %q", t, name, otherType, other.label().name))
		}
	}
	if all[addressOf(t)] == nil {
		all[addressOf(t)] = k
		kinds.byType.Store(&all)
	}
}

var kinds struct {
	sync.Mutex
	byType atomic.Pointer[map[uintptr]anyKind] // copied on write
}

// addressOf stands for t in a map, and is far quicker to hash.
func addressOf(t reflect.Type) uintptr { return reflect.ValueOf(t).Pointer() }

func kindOf[M any]() (*kind[M], error) {
	t := reflect.TypeFor[M]()
	if all := kinds.byType.Load(); all != nil {
		if k, ok := (*all)[addressOf(t)].(*kind[M]); ok {
			return k, nil
		}
	}
	return nil, fmt.Errorf("actor: %v is not a registered type: mark it //rpcgen:message, and give its codec to actor.Register", t)
}

// A typeLabel names a type of message between nodes.
type typeLabel struct {
	name   string
	hash   uint64
	goType reflect.Type
}

func (l *typeLabel) label() *typeLabel { return l }

func (l *typeLabel) mismatch() error { return fmt.Errorf("%w: %s", ErrWrongType, l.name) }

type anyKind interface {
	label() *typeLabel
	// decodeAny returns nil if data is no such message.
	decodeAny(data []byte) any
}

// A kind is a registered type of message.
type kind[M any] struct {
	typeLabel
	codec wire.Codec[M]
	union bool
	flat  bool       // plain and without strings, so there is nothing to check
	plain *plainType // nil unless M is plain
	// members lists the dynamic types of a union that the codec has accepted. The first
	// value of each type goes through the codec, which refuses a type that is no member.
	members atomic.Pointer[[]member]
}

type member struct {
	reflect.Type
	plain *plainType // nil unless the member is plain
}

func newMember(t reflect.Type) member {
	if t == nil {
		return member{plain: new(plainType)}
	}
	return member{t, asPlain(t)}
}

func newKind[M any](name string, codec wire.Codec[M]) *kind[M] {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	t := reflect.TypeFor[M]()
	k := &kind[M]{typeLabel: typeLabel{name, hash.Sum64(), t}, codec: codec, union: t.Kind() == reflect.Interface}
	if !wire.IsCustomized(codec) {
		k.plain = asPlain(t)
	}
	k.flat = k.plain != nil && k.plain.strings == nil
	k.members.Store(new([]member))
	return k
}

func (k *kind[M]) decodeAny(data []byte) any {
	msg, err := k.codec.Unmarshal(data)
	if err != nil {
		return nil
	}
	return msg
}

// typeOf returns the member type of a union's value, and else nil.
func (k *kind[M]) typeOf(msg M) reflect.Type {
	if k.union {
		return reflect.TypeOf(msg)
	}
	return nil
}

// detach replaces *msg with what another node would receive for it. After an
// error it is unchanged.
func (k *kind[M]) detach(msg *M) error {
	if k.plain != nil && isShort(k.plain, msg) {
		return nil
	}
	if !k.union || wire.IsCustomized(k.codec) {
		return k.recode(msg)
	}
	t, known := reflect.TypeOf(*msg), k.members.Load()
	for _, m := range *known {
		if m.Type == t {
			if m.plain != nil && isShortMember(m.plain, reflect.ValueOf(*msg)) {
				return nil
			}
			return k.recode(msg)
		}
	}
	err := k.recode(msg)
	if err == nil {
		more := append(slices.Clip(*known), newMember(t))
		k.members.CompareAndSwap(known, &more)
	}
	return err
}

func (k *kind[M]) recode(msg *M) (err error) {
	buffer := scratch.Get().(*[]byte)
	defer recycle(buffer)
	if *buffer, err = k.codec.Append((*buffer)[:0], *msg, wire.Options{}); err != nil {
		return err
	}
	decoded, err := k.codec.Unmarshal(*buffer)
	if err == nil {
		*msg = decoded
	}
	return err
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func recycle(buffer *[]byte) {
	if cap(*buffer) <= batchBytes {
		scratch.Put(buffer)
	}
}
