package jetstream

import (
	"errors"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

func TestAnotherTypeIsNamedOrSkipped(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	p := b.connect(t, durable, "p")
	strict := b.connect(t, durable, "strict").subscribe(topic(">"))
	b.connect(t, durable, "skipping").subscribe(topic(">"), pubsub.SkipOtherTypes()).close()
	p.publish(news.WithTypeName("other.Type"), "a")
	p.publish(news, "b")
	_, err := strict.Choose(strict.ctx)
	if loss, _ := errors.AsType[*pubsub.Loss](err); loss == nil || loss.Count != 1 || !strings.Contains(err.Error(), "other.Type") {
		t.Errorf("got %v", err)
	}
	b.connect(t, durable, "skipping").subscribe(topic(">"), pubsub.SkipOtherTypes()).expect("b")
}
