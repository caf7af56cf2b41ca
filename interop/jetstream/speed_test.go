package jetstream

import (
	"strings"
	"sync"
	"testing"
)

// Each operation is a 64-byte event that is stored, chosen and acknowledged.
func BenchmarkDelivery(b *testing.B) {
	value := strings.Repeat("x", 64)
	for _, call := range []string{"Enqueue", "Publish"} {
		b.Run(call, func(b *testing.B) {
			broker, publish := newBroker(b), news.Enqueue
			if call == "Publish" {
				publish = news.Publish
			}
			p, s := broker.connect(b, durable, "p"), broker.connect(b, durable, "s").subscribe(news)
			var subscriber sync.WaitGroup
			b.ResetTimer()
			subscriber.Go(func() {
				for range b.N {
					must(s.Choose(s.ctx)).Ack()
				}
			})
			for range b.N {
				check(b, publish(p.ctx, p.Client, value))
			}
			subscriber.Wait()
			s.flush()
		})
	}
}
