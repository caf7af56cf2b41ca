package rpcvet

import "strings"

// What the analyzer knows of the standard library, and of libraries whose blocking
// hides behind interfaces. A message ends with one of these fixes.
const (
	fixIO      = "move it into loop.Blocking"
	fixSend    = "use loop.SendTo or a loop.Chan"
	fixReceive = "use loop.RecvFrom or a loop.Chan"
	fixSelect  = "use loop.Select"
)

const (
	fileIO    = "{Read,ReadAt,ReadFrom,ReadDir,Readdir,Readdirnames,Write,WriteAt,WriteString,WriteTo,Sync,Truncate}"
	socketIO  = "{Read,Write,ReadFrom,WriteTo,ReadFromUDP,WriteToUDP,ReadFromUDPAddrPort,WriteToUDPAddrPort,ReadMsgUDP,WriteMsgUDP,Handshake,HandshakeContext}"
	folderIO  = "{Open,OpenFile,OpenRoot,Create,CreateTemp,ReadFile,WriteFile,ReadDir,Mkdir,MkdirAll,MkdirTemp,Remove,RemoveAll,Rename,Stat,Lstat,Chmod,Chown,Chtimes,Link,Symlink,Readlink,Truncate,CopyFS}"
	lookups   = "{LookupAddr,LookupCNAME,LookupHost,LookupIP,LookupIPAddr,LookupNetIP,LookupMX,LookupNS,LookupSRV,LookupTXT}"
	queries   = "{Exec,ExecContext,Query,QueryContext,QueryRow,QueryRowContext,Prepare,PrepareContext,Ping,PingContext,Begin,BeginTx,Conn,Commit,Rollback}"
	accepting = "{Accept,AcceptTCP,AcceptUnix}"
)

var blockers = byName("", map[string]string{
	"use loop.Sleep":                     "time.{Sleep}",
	"use a loop.Scope or loop.WaitGroup": "sync.WaitGroup.{Wait} golang.org/x/sync/errgroup.Group.{Wait}",
	"use a loop.Cond":                    "sync.Cond.{Wait}",
	"use a loop.Semaphore":               "golang.org/x/sync/semaphore.Weighted.{Acquire}",
	"use loop.Pull or loop.Pull2":        "iter.{Pull,Pull2}",
	fixIO: strings.Join([]string{
		"os." + folderIO, "os.Root." + folderIO, "os.File." + fileIO, "io/ioutil.{ReadFile,WriteFile,ReadDir,TempFile,TempDir}",
		"path/filepath.{Walk,WalkDir,Glob,EvalSymlinks} archive/zip.{OpenReader} fmt.{Scan,Scanf,Scanln}",
		"text/template.{ParseFiles,ParseGlob} html/template.{ParseFiles,ParseGlob} crypto/tls.{LoadX509KeyPair}",
		"os.{StartProcess} os.Process.{Wait} os/exec.Cmd.{Run,Start,Wait,Output,CombinedOutput}",
		"syscall.{Read,Write,Pread,Pwrite,Fsync,Fdatasync,Flock,Wait4,Nanosleep} io.PipeReader.{Read} io.PipeWriter.{Write}",
		"net.{ResolveIPAddr,ResolveTCPAddr,ResolveUDPAddr,Dial,DialTimeout,DialTCP,DialUnix} net.Dialer.{Dial,DialContext} crypto/tls.{Dial,DialWithDialer} crypto/tls.Dialer.{Dial,DialContext}",
		"net." + lookups, "net.Resolver." + lookups, "net.Listener." + accepting, "net.TCPListener." + accepting, "net.UnixListener." + accepting,
		"net.Conn." + socketIO, "net.conn." + socketIO, "net.PacketConn." + socketIO, "net.TCPConn." + socketIO,
		"net.UDPConn." + socketIO, "net.UnixConn." + socketIO, "crypto/tls.Conn." + socketIO,
		"net/http.{Get,Head,Post,PostForm,ListenAndServe,ListenAndServeTLS,Serve,ServeTLS} net/http.Client.{Do,Get,Head,Post,PostForm}",
		"net/http.Transport.{RoundTrip} net/http.Server.{ListenAndServe,ListenAndServeTLS,Serve,ServeTLS,Shutdown}",
		"net/smtp.{SendMail,Dial} net/rpc.{Dial,DialHTTP} net/rpc.Client.{Call}",
		"database/sql.DB." + queries, "database/sql.Conn." + queries, "database/sql.Tx." + queries, "database/sql.Stmt." + queries, "database/sql.Rows.{Next}",
		"google.golang.org/grpc.ClientConnInterface.{Invoke,NewStream} google.golang.org/grpc.ClientConn.{Invoke,NewStream}",
		"go.etcd.io/bbolt.DB.{Update,Batch} gorm.io/gorm.DB.{Create,Save,First,Take,Last,Find,Update,Updates,Delete,Count,Scan,Exec,Transaction}",
		rpcPath + ".{LoadKey} " + rpcPath + ".Key.{Save} " + rpcPath + ".Node.{LoadGroup}",
		runtimePath + "disk.{ReadFile,WriteFile} " + runtimePath + "disk.FS.{OpenFile,Rename,Remove,List,MkdirAll,ReadDir,Stat,LockFile} " + runtimePath + "disk.File." + fileIO,
	}, " "),
})

var (
	// copiers read or write their first argument or receiver, and block if that does.
	copiers = byName("", map[string]string{
		"Read": `io.{ReadAll,ReadFull,ReadAtLeast} io/ioutil.{ReadAll} fmt.{Fscan,Fscanf,Fscanln} encoding/binary.{Read}
			bufio.Reader.{Read,ReadByte,ReadBytes,ReadLine,ReadRune,ReadSlice,ReadString,Peek} bufio.Scanner.{Scan}
			encoding/json.Decoder.{Decode} encoding/gob.Decoder.{Decode} encoding/xml.Decoder.{Decode} encoding/csv.Reader.{Read,ReadAll}`,
		"Write": `io.{WriteString,Copy,CopyN,CopyBuffer} fmt.{Fprint,Fprintf,Fprintln} encoding/binary.{Write} bufio.Writer.{Flush}
			encoding/json.Encoder.{Encode} encoding/gob.Encoder.{Encode} encoding/xml.Encoder.{Encode} encoding/csv.Writer.{Flush,WriteAll}`,
	})
	// renderers write to the argument after their receiver.
	renderers = names("", "text/template.Template.{Execute,ExecuteTemplate} html/template.Template.{Execute,ExecuteTemplate}")
	// wrappers return something that behaves as their first argument does.
	wrappers = names("", `bufio.{NewReader,NewReaderSize,NewScanner,NewWriter,NewWriterSize} io.{LimitReader,TeeReader,NopCloser}
		encoding/json.{NewDecoder,NewEncoder} encoding/gob.{NewDecoder,NewEncoder} encoding/xml.{NewDecoder,NewEncoder}
		encoding/csv.{NewReader,NewWriter} compress/gzip.{NewReader,NewWriter}
		slices.{Clone,Values} maps.{Clone} `+stubPath+".{ErrorCallback} "+rpcPath+".{Intercept,Inspect}")
	// callsBack lists what runs its function before it returns.
	callsBack = names("", `sync.Map.{Range} sort.{Slice,SliceStable,Search} runtime/pprof.{Do} runtime/trace.{WithRegion}
		slices.{ContainsFunc,IndexFunc,DeleteFunc,SortFunc,SortStableFunc,Collect,AppendSeq,Sorted} maps.{DeleteFunc,Collect} io/fs.{WalkDir}`)
	neverReturns = names("", `os.{Exit} runtime.{Goexit} log.{Fatal,Fatalf,Fatalln,Panic,Panicf,Panicln}
		log.Logger.{Fatal,Fatalf,Fatalln,Panic,Panicf,Panicln} testing.common.{Fatal,Fatalf,FailNow,Skip,Skipf,SkipNow}`)

	lockTypes = []string{"sync.Mutex", "sync.RWMutex"}
	locks     = names("", "sync.Mutex.{Lock} sync.Locker.{Lock} sync.RWMutex.{Lock,RLock}")
	unlocks   = names("", "sync.Mutex.{Unlock} sync.Locker.{Unlock} sync.RWMutex.{Unlock,RUnlock}")
)
