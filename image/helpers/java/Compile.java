import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.lang.model.element.Element;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.tools.DiagnosticCollector;
import javax.tools.ForwardingJavaFileObject;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.ToolProvider;

/**
 * javac for one file whose classes may have any name and package. It leaves the classes in
 * .program, with a file of arguments for java that names the one with a main method.
 */
public class Compile {
    static final Path OUT = Path.of(".program");
    static final String LIBRARIES = ".:/usr/share/java/javatuples.jar";

    static class AnyName extends ForwardingJavaFileObject<JavaFileObject> {
        AnyName(JavaFileObject file) {
            super(file);
        }

        @Override
        public boolean isNameCompatible(String name, Kind kind) {
            return kind == Kind.SOURCE && !name.endsWith("-info");
        }

        @Override
        public Kind getKind() {
            return Kind.SOURCE;
        }
    }

    static void findMains(Element type, List<TypeElement> found) {
        for (Element member : type.getEnclosedElements()) {
            if (member instanceof ExecutableElement method
                    && method.getSimpleName().contentEquals("main")
                    && method.getModifiers().contains(Modifier.STATIC)
                    && method.getParameters().size() == 1) {
                found.add(type.getModifiers().contains(Modifier.PUBLIC) ? 0 : found.size(), (TypeElement) type);
            } else if (member instanceof TypeElement) {
                findMains(member, found);
            }
        }
    }

    public static void main(String[] args) throws IOException {
        Files.createDirectories(OUT);
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        var files = compiler.getStandardFileManager(null, null, null);
        var source = new AnyName(files.getJavaFileObjects(args[0]).iterator().next());
        var problems = new DiagnosticCollector<JavaFileObject>();
        var options = List.of("-d", OUT.toString(), "-cp", LIBRARIES, "-proc:none");
        var task = (JavacTask) compiler.getTask(null, files, problems, options, null, List.of(source));

        var mains = new ArrayList<TypeElement>();
        task.addTaskListener(new TaskListener() {
            @Override
            public void finished(TaskEvent event) {
                if (event.getKind() == TaskEvent.Kind.ANALYZE
                        && event.getSourceFile().toUri().equals(source.toUri())
                        && event.getTypeElement() != null) {
                    findMains(event.getTypeElement(), mains);
                }
            }
        });
        boolean compiled = task.call();
        for (var problem : problems.getDiagnostics()) {
            System.err.println(problem);
        }
        if (compiled && mains.isEmpty()) {
            System.err.println(args[0].concat(": error: no class has a static main(String[]) method"));
        }
        if (!compiled || mains.isEmpty()) {
            System.exit(1);
        }
        String launch = String.join("", "-cp .program:", LIBRARIES, " ", binaryName(mains.get(0)));
        Files.writeString(OUT.resolve("launch"), launch);
    }

    static String binaryName(TypeElement type) {
        return type.getEnclosingElement() instanceof TypeElement outer
                ? String.join("$", binaryName(outer), type.getSimpleName())
                : type.getQualifiedName().toString();
    }
}
