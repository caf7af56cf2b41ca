package simulated

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// padding goes before each value, so that a body takes several packets and one that is cut short shows.
var padding = strings.Repeat("0123456789", 2000)

// netHTTP has a store behind HTTP/1.1 or HTTP/2, with or without TLS.
func netHTTP(w *sim.World) {
	var protocols http.Protocols
	secure := w.Choose(2) == 0
	if w.Choose(2) == 0 {
		protocols.SetHTTP1(true)
	} else {
		protocols.SetHTTP2(secure)
		protocols.SetUnencryptedHTTP2(!secure)
	}
	url := "http://server:8080/"
	if secure {
		url = "https://server:8080/"
	}
	certificate, roots := selfSigned("server")

	w.Node("server", func(n *sim.Node) {
		server := &http.Server{
			Handler: storeHandler(w, openTable(n.Disk())), Protocols: &protocols, ErrorLog: log.New(traceWriter{w}, "", 0),
			ReadTimeout: 2 * time.Second, WriteTimeout: 2 * time.Second, IdleTimeout: 3 * time.Second,
		}
		listener := must(n.Listen("tcp", ":8080"))
		go func() {
			if secure {
				server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
				w.Errorf("ServeTLS returned %v", server.ServeTLS(listener, "", ""))
			} else {
				w.Errorf("Serve returned %v", server.Serve(listener))
			}
		}()
	})
	readAndWrite(w, func(*rpc.Node) storeFunc {
		web := &http.Client{Transport: &http.Transport{DialContext: w.DialContext, Protocols: &protocols, TLSClientConfig: &tls.Config{RootCAs: roots}}}
		return func(ctx context.Context, c Command) (Result, error) {
			request := must(http.NewRequestWithContext(ctx, http.MethodGet, url+c.Key, nil))
			if c.Value != "" {
				request = must(http.NewRequestWithContext(ctx, http.MethodPut, url+c.Key, strings.NewReader(padding+c.Value)))
			}
			response, err := web.Do(request)
			if err != nil {
				return Result{}, err
			}
			defer response.Body.Close()
			if response.StatusCode == http.StatusRequestTimeout {
				return Result{Refused: true}, nil
			}
			value, err := readPadded(w, response.Body)
			return Result{Value: value}, err
		}
	})
	w.Chaos(sim.AllFaults)
}

func storeHandler(w *sim.World, t *table) http.HandlerFunc {
	return func(reply http.ResponseWriter, request *http.Request) {
		c := Command{Key: request.URL.Path}
		if request.Method == http.MethodPut {
			var err error
			if c.Value, err = readPadded(w, request.Body); err != nil {
				reply.WriteHeader(http.StatusRequestTimeout)
				return
			}
		}
		_, _ = io.WriteString(reply, padding+t.do(c).Value) // the client sees any failure too
	}
}

func readPadded(w *sim.World, body io.Reader) (string, error) {
	text, err := io.ReadAll(body)
	value, whole := strings.CutPrefix(string(text), padding)
	if err == nil && !whole {
		w.Errorf("a body of %d bytes is damaged: %.40q", len(text), text)
	}
	return value, err
}

func selfSigned(host string) (tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(err)
	template := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().AddDate(1, 0, 0)}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(signed)))
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}, roots
}
