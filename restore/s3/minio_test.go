package s3

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
)

const (
	accessKey  = "pgrush-test"
	testBucket = "backups"
	testRegion = "eu-west-1"
)

var secretKey = "HUSH" + rand.Text()

// useEndpoint points the SDK at a server on loopback, with static credentials,
// and hides the user's own settings. So no default host is ever tried.
func useEndpoint(t *testing.T, url string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	absent := filepath.Join(t.TempDir(), "absent")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_REGION": testRegion,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent,
	} {
		t.Setenv(name, value)
	}
}

// minio is a real S3 server with one bucket.
type minio struct {
	url string
	api *s3.Client
}

// findMinIO looks on the path, and where .ci/install-minio puts it.
func findMinIO(t *testing.T) string {
	cache := os.Getenv("XDG_CACHE_HOME")
	if home, err := os.UserHomeDir(); cache == "" && err == nil {
		cache = filepath.Join(home, ".cache")
	}
	for _, name := range []string{"minio", filepath.Join(cache, "pgrush", "minio", "bin", "minio")} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const reason = "needs MinIO: .ci/install-minio fetches it"
	if testhost.UnderCI() {
		t.Fatal(reason)
	}
	t.Skip(reason)
	return ""
}

// startMinIO listens on loopback alone, with its console, update check and telemetry off.
func startMinIO(t *testing.T) minio {
	address := fmt.Sprintf("%s:%d", testhost.Loopback, inputtest.Must(testhost.FreePort())(t))
	home := t.TempDir()
	cmd := exec.Command(findMinIO(t), "server", "--quiet", "--address", address, filepath.Join(home, "data"))
	cmd.Env = []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "MINIO_ROOT_USER=" + accessKey, "MINIO_ROOT_PASSWORD=" + secretKey, "MINIO_SITE_REGION=" + testRegion,
		"MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off",
	}
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	inputtest.Check(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	t.Cleanup(inputtest.Must(testhost.Account{}.Watchdog(`kill -9 "$1"`, fmt.Sprint(cmd.Process.Pid)))(t))

	m := minio{url: "http://" + address}
	useEndpoint(t, m.url)
	m.api = s3.New(s3.Options{
		BaseEndpoint: &m.url, UsePathStyle: true, Region: testRegion, Retryer: aws.NopRetryer{}, HTTPClient: http.DefaultClient,
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	for deadline := time.Now().Add(2 * time.Minute); ; {
		_, err := m.api.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String(testBucket)})
		if err == nil {
			return m
		}
		select {
		case <-exited:
			t.Fatalf("MinIO ended: %s", &log)
		case <-time.After(50 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			t.Fatal(errors.Join(errors.New("MinIO did not start"), err))
		}
	}
}

// put uploads an object, and returns its URL.
func (m minio) put(t *testing.T, key string, data []byte) string {
	inputtest.Must(m.api.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String(testBucket), Key: &key, Body: bytes.NewReader(data)}))(t)
	return "s3://" + testBucket + "/" + key
}

// upload copies a file or a directory, and returns its URL.
func (m minio) upload(t *testing.T, key, path string) string {
	files, err := os.ReadDir(path)
	if err != nil {
		return m.put(t, key, inputtest.Must(os.ReadFile(path))(t))
	}
	for _, file := range files {
		m.upload(t, key+"/"+file.Name(), filepath.Join(path, file.Name()))
	}
	return "s3://" + testBucket + "/" + key
}

func (m minio) sign(t *testing.T, key string, options ...func(*s3.PresignOptions)) string {
	return inputtest.Must(s3.NewPresignClient(m.api).PresignGetObject(t.Context(), &s3.GetObjectInput{Bucket: aws.String(testBucket), Key: &key}, options...))(t).URL
}
