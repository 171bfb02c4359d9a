#!/bin/bash
# javac, then a program with threads, garbage, a null check by signal, a child and a socket.
cat >Work.java <<'EOF'
import java.net.*;
import java.util.*;
import java.util.concurrent.*;

public class Work {
	public static void main(String[] arguments) throws Exception {
		ExecutorService pool = Executors.newFixedThreadPool(8);
		List<Callable<Integer>> jobs = new ArrayList<>();
		for (int index = 0; index < 64; index++)
			jobs.add(() -> new byte[1 << 22].length >> 22);
		int total = 0;
		for (Future<Integer> result : pool.invokeAll(jobs))
			total += result.get();
		try {
			total += System.getProperty("unset").length();
		} catch (NullPointerException expected) {
			total += new ProcessBuilder("sh", "-c", "exit 3").start().waitFor();
		}
		try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
		     Socket client = new Socket(server.getInetAddress(), server.getLocalPort())) {
			client.getOutputStream().write(10);
			total += server.accept().getInputStream().read();
		}
		pool.shutdown();
		System.out.println(total);
	}
}
EOF
javac Work.java
[[ $(java -Xmx64m Work) == 77 ]]
