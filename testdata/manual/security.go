package page

var certificate tls.Certificate
var pool *x509.CertPool
