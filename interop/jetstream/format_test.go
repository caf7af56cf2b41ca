package jetstream

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"

	natsapi "github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestTopicsStayText(t *testing.T) {
	t.Parallel()
	names := []string{
		"a", "A", "%61", "%", "%25", "a.b", "a%2Eb", "a+b", "$JS.API.INFO", "_INBOX.x", "{{wildcard(1)}}", `a/b\c"`, "é", "e\u0301", "\ufffd",
		strings.Repeat("語", 85), strings.Repeat("a.", 127) + "a",
	}
	b := newBroker(t)
	c := b.connect(t, durable, "c")
	all, other := c.subscribe(topic(">")), b.connect(t, natsjs.Config{Name: "default-2"}, "c").subscribe(topic(">"))
	var each []*subscription
	for _, name := range names {
		each = append(each, c.subscribe(topic(name)))
	}
	for _, name := range names {
		check(t, topic(name).Publish(c.ctx, c.Client, name))
	}
	all.expect(names...)
	other.expect()
	for i, name := range names {
		if each[i].expect(name); all.held[name].Topic != name {
			t.Errorf("%q came as %q", name, all.held[name].Topic)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	names := []string{"a", "A", "a.b", "a b", "a_b", "a%2Eb", "*", ">", ".", "../a", "\ufffd", strings.Repeat("語", 85)}
	b := newBroker(t)
	p := b.connect(t, durable, "")
	for _, name := range names {
		b.connect(t, durable, name).subscribe(news, pubsub.Named(name)).close()
		p.publish(news, name)
	}
	for i, name := range names {
		b.connect(t, durable, name).subscribe(news, pubsub.Named(name)).expect(names[i:]...)
	}
}

// These names and bytes are what users have on disk. They must never need changing.
func TestTheFirstFormatOpens(t *testing.T) {
	t.Parallel()
	b, ctx := newBroker(t), within(t)
	js := b.admin(t)
	metadata := map[string]string{
		"rpcgen.format": "1", "rpcgen.identity": "id",
		"rpcgen.join": "either", "rpcgen.delivery": "until acknowledged", "rpcgen.idle": "0s",
	}
	must(js.CreateStream(ctx, natsapi.StreamConfig{
		Name: "rpcgen-events-default", Subjects: []string{"rpcgen.default.event.>"}, AllowAtomicPublish: true, Metadata: metadata,
	}))
	components := natsapi.StreamConfig{
		Name: "rpcgen-components-default", Subjects: []string{"rpcgen.default.component.*"}, MaxMsgsPerSubject: 1, Metadata: metadata,
	}
	must(js.CreateStream(ctx, components))

	// Each value is a message whose field 1 is a number.
	for _, n := range []string{"1", "2", "3", "4", "5"} {
		must(js.Publish(ctx, "rpcgen.default.event.caf%C3%A9.a", []byte("\x0a\x01p"+"\x12\x06string"+"\x18\x07"+"\x20\x09"+"\x2a\x02\x08"+n)))
	}
	must(js.Publish(ctx, "rpcgen.default.event.caf%C3%A9.a", []byte("\xff")))
	nested := func(tag byte, fields string) string { return string([]byte{tag, byte(len(fields))}) + fields }
	notFour := nested(0x1a, "\x08\x05"+"\x1a\x01\x01"+"\x20\x02"+"\x284")
	must(js.Publish(ctx, "rpcgen.default.component.s%2E1", []byte("\x0a\x03old"+"\x10\x01"+"\x18\x05"+nested(0x22,
		"\x0a\x01n"+"\x12\x06string"+"\x1a\x02id"+
			nested(0x22, "\x08\x01"+nested(0x12, "café.*")+notFour)+
			nested(0x2a, "\x08\x01\x10\x01")+nested(0x2a, "\x08\x03\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")+
			"\x30\x02"+"\x38\x02"+nested(0x42, "\x08\x02\x10\x01")+
			nested(0x4a, "\x08\x02\x10"+string(binary.AppendUvarint(nil, uint64(time.Now().UnixNano())))),
	))))
	s := b.connect(t, durable, "s.1").subscribe(topic("café.*"), pubsub.Named("n"))
	s.expect("lost 3 or more", "\x081+", "\x083", "\x085")
	if e := s.held["\x083"]; e.Topic != "café.a" || e.Publisher != "p" || e.Priority != 7 || !e.Time.Equal(time.Unix(0, 9)) || e.ID != 3 {
		t.Errorf("got %+v", e)
	}

	must(js.Publish(ctx, "rpcgen.default.component.damaged", []byte(nested(0x22, "\x0a\x01n"))))
	_, err := b.dial(t, durable, "damaged")
	refused(t, err, rpc.DataLoss, "damaged")
	metadata["rpcgen.format"] = "2"
	must(js.UpdateStream(ctx, components))
	_, err = b.dial(t, durable, "")
	refused(t, err, rpc.FailedPrecondition, "format")
}
