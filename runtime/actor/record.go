package actor

import (
	"encoding/binary"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// Mail, between nodes and in a saved actor, is a series of records. Each starts
// with a varint of four times its body's length plus its form.
const (
	formMessage  = iota
	formDown     // the body is a protocol.Down
	formQuestion // a message, after a varint with the serial of the Ask that waits for its reply
)

type record struct {
	form  uint64
	asker uint64
	body  []byte
}

func messageRecord(body []byte, asker uint64) record {
	if asker != 0 {
		return record{formQuestion, asker, body}
	}
	return record{body: body}
}

func downRecord(down protocol.Down) record {
	body, _ := protocol.DownCodec().Marshal(down) // reasons are clipped far below the size limit
	return record{form: formDown, body: body}
}

func (r record) appendTo(mail []byte) []byte {
	mail = binary.AppendUvarint(mail, uint64(len(r.body))<<2|r.form)
	if r.form == formQuestion {
		mail = binary.AppendUvarint(mail, r.asker)
	}
	return append(mail, r.body...)
}

// cutRecord fails for mail that is empty or malformed.
func cutRecord(mail []byte) (r record, rest []byte, ok bool) {
	head, n := binary.Uvarint(mail)
	if n <= 0 {
		return r, nil, false
	}
	r.form, mail = head&3, mail[n:]
	if r.form == formQuestion {
		if r.asker, n = binary.Uvarint(mail); n <= 0 {
			return r, nil, false
		}
		mail = mail[n:]
	}
	if r.form > formQuestion || head>>2 > uint64(len(mail)) {
		return r, nil, false
	}
	r.body = mail[:head>>2]
	return r, mail[head>>2:], true
}

// measure returns the length and number of mail's first records: at most count, and
// at most size bytes unless there is just one.
func measure(mail []byte, count, size int) (length, records int) {
	for rest := mail; records < count; records++ {
		var ok bool
		if _, rest, ok = cutRecord(rest); !ok || records > 0 && len(mail)-len(rest) > size {
			break
		}
		length = len(mail) - len(rest)
	}
	return length, records
}
