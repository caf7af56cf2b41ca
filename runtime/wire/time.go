package wire

import (
	"fmt"
	"time"
)

// zoneSize is about what time.FixedZone allocates.
const zoneSize = 192

// AppendTime appends the message {int64 seconds = 1; int32 nanos = 2; sint64
// offset = 3}: Unix time, and the zone's seconds east of UTC.
func AppendTime(e *Encoder, b []byte, field Field, t time.Time) []byte {
	_, offset := t.Zone()
	if offset == 0 && t.IsZero() && field < Always {
		return b
	}
	b, mark := e.Open(b, field|Always)
	b = AppendInt(b, 1, t.Unix())
	b = AppendInt(b, 2, t.Nanosecond())
	b = AppendInt(b, 3, zigzag(int64(offset)))
	return e.Close(b, mark)
}

// ReadTime reads the current field into *p, in UTC or in a nameless fixed zone.
func ReadTime(d *Decoder, p *time.Time) {
	const names = "1:seconds 2:nanos 3:offset"
	var (
		seconds, nanos int64
		zone           uint64
	)
	outer := d.Enter()
	for d.Next() {
		switch d.Field() {
		case 1:
			ReadInt(d, &seconds)
		case 2:
			if ReadInt(d, &nanos); nanos < 0 || nanos >= int64(time.Second) {
				d.Fail(fmt.Errorf("%d is not within a second", nanos))
			}
		case 3:
			if ReadInt(d, &zone); uint64(uint(zone)) != zone {
				failRange[int](d, uint64(unzigzag(zone)))
			}
		default:
			d.Skip(names)
		}
	}
	d.Leave(outer, names)
	*p = time.Unix(seconds, nanos).UTC()
	offset := int(unzigzag(zone))
	// The time package keeps the zones of whole hours on earth.
	cached := offset%3600 == 0 && -12*3600 <= offset && offset <= 14*3600
	if offset != 0 && (cached || d.charge(1, zoneSize)) {
		*p = p.In(time.FixedZone("", offset))
	}
}
