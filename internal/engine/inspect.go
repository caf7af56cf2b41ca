package engine

// ReadDeclaration reads the payload of a Declare frame, for a trace.
func ReadDeclaration(payload []byte) (service, method string, schema []byte) {
	b, _ := readDeclaration(payload)
	return b.service, b.method, b.schema
}

// StatusText reads the status of a Reply frame, for a trace.
func StatusText(status []byte) string { return decodeStatus(status).text }
