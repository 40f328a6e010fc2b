package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/sandbox"
	"github.com/segue-project/segue/internal/crds"
)

//go:embed definitions
var definitions embed.FS

var (
	facadeResource      = schema.GroupVersionResource{Group: "bench.example.com", Version: "v1alpha1", Resource: "apps"}
	planResource        = v1alpha1.GroupVersion.WithResource("plans")
	compositionResource = v1alpha1.GroupVersion.WithResource("compositions")
	graphResource       = schema.GroupVersionResource{Group: "kro.run", Version: "v1alpha1", Resource: "resourcegraphdefinitions"}
	crdResource         = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

const (
	fieldManager = "bench"
	// For five seconds after a CRD is established, the API server delays each create
	// of its kind by two.
	crdYouth = 5 * time.Second
)

// session is one run of a trial: a sandbox, and an engine that is ready for facades.
type session struct {
	*bench
	trial
	number int
	// fail ends the run, for what goes wrong in the background.
	fail context.CancelCauseFunc

	sandbox    *sandbox.Sandbox
	kube       *kubernetes.Clientset
	dynamic    *dynamic.DynamicClient
	audit      *audit
	servers    map[string]process
	observer   *observer
	fleet      []facade
	kubeconfig string // the engine's
	controller *controller
	// shard is the second controller of a sharded trial.
	shard *controller
	// serverProfile is the request for the API server's CPU profile of the present phase.
	serverProfile *tls.Conn
}

func (s *session) open(ctx context.Context) (err error) {
	s.sandbox, err = sandbox.Start(ctx, sandbox.Options{Progress: s.progress, AuditLog: true})
	if err != nil {
		return err
	}
	config := s.sandbox.Config()
	config.WarningHandler = rest.NoWarnings{}
	s.kube, err = kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	s.dynamic, err = dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	s.kubeconfig, err = s.sandbox.KubeconfigFor(engineUser, "system:masters")
	if err != nil {
		return err
	}
	s.audit, err = openAudit(s.sandbox.AuditLog())
	if err != nil {
		return err
	}
	s.servers, err = findServers()
	if err != nil {
		return err
	}
	s.fleet = newFleet(s.facades)
	for i := 0; i < len(s.fleet); i += facadesPerNamespace {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.fleet[i].namespace}}
		if _, err := s.kube.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	if err := s.install(ctx); err != nil {
		return fmt.Errorf("installing the CRDs: %w", err)
	}
	if err := s.serve(ctx); err != nil {
		return err
	}
	s.observer, err = observe(ctx, s.kube.CoreV1().RESTClient(), s.fail)
	if err != nil {
		return err
	}
	_, err = s.settle(ctx)
	return err
}

func (s *session) install(ctx context.Context) error {
	if !s.engine.isKro() {
		return crds.Install(ctx, s.sandbox.Config())
	}
	paths, err := filepath.Glob(filepath.Join(s.kroCRDs[s.engine], "*.yaml"))
	if err != nil || len(paths) == 0 {
		return fmt.Errorf("%s has no .yaml file: pass the directory helm/crds of kro's source", s.kroCRDs[s.engine])
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err == nil {
			err = s.apply(ctx, crdResource, text)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return s.awaitResource(ctx, graphResource)
}

// serve starts the engine, and returns when the facade kind is in full use.
func (s *session) serve(ctx context.Context) error {
	if !s.engine.bare() {
		if err := s.launch(); err != nil {
			return err
		}
	}
	if err := s.define(ctx, firstRelease); err != nil {
		return err
	}
	if err := s.awaitResource(ctx, facadeResource); err != nil {
		return err
	}
	if err := pause(ctx, crdYouth); err != nil {
		return err
	}
	if !s.engine.bare() {
		if err := s.audit.awaitFacadeWatch(ctx, engineUser); err != nil {
			return err
		}
	}
	// The garbage collector has no part in the times of slow stages, or of single new facades.
	if s.cold || s.layout != "" || s.fairness {
		return nil
	}
	return s.audit.awaitFacadeWatch(ctx, managerUser)
}

// define applies the engine's definition of the facade kind.
func (s *session) define(ctx context.Context, release string) error {
	file, resource := "bare.yaml", crdResource
	switch {
	case s.layout != "":
		file, resource = "graph.yaml", compositionResource
	case s.chart:
		file, resource = "chart.yaml", compositionResource
	case s.objects > 0:
		file, resource = "objects.yaml", compositionResource
	case s.engine == segue:
		file, resource = "segue.yaml", compositionResource
	case s.engine.isKro():
		file, resource = "kro.yaml", graphResource
	}
	text, err := definitions.ReadFile("definitions/" + file)
	if err != nil {
		return err
	}
	if s.layout == chain {
		text = bytes.ReplaceAll(text, []byte("    dependsOn: []\n"), nil)
	}
	return s.apply(ctx, resource, bytes.ReplaceAll(text, []byte("RELEASE"), []byte(release)))
}

func (s *session) apply(ctx context.Context, resource schema.GroupVersionResource, text []byte) error {
	var object metav1.PartialObjectMetadata
	if err := yaml.Unmarshal(text, &object); err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)}
	if _, err := s.dynamic.Resource(resource).Patch(ctx, object.Name, types.ApplyPatchType, text, options); err != nil {
		return fmt.Errorf("applying the %s %s: %w", object.Kind, object.Name, err)
	}
	return nil
}

func (s *session) awaitResource(ctx context.Context, resource schema.GroupVersionResource) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		_, err := s.dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
		if err == nil {
			return nil
		}
		if pause(ctx, sampleInterval) != nil {
			return fmt.Errorf("waiting for %s to be served: %w", resource.GroupResource(), err)
		}
	}
}

func (s *session) close() error {
	var errs []error
	for _, c := range s.controllers() {
		c.kill()
	}
	if s.audit != nil {
		errs = append(errs, s.audit.file.Close())
	}
	if s.sandbox != nil {
		errs = append(errs, s.sandbox.Stop())
	}
	return errors.Join(errs...)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
