//! A service that receives Arrow IPC streams over TCP and responds with the same rows, flattened.
//!
//! It listens on a free loopback port, serves one request from a client in the same process, and
//! exits:
//!
//! ```sh
//! cargo run -p nestwright --features stream --example service
//! ```

use std::net::Ipv4Addr;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray, StructArray};
use arrow_buffer::Buffer;
use arrow_cast::display::array_value_to_string;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamEncoder;
use arrow_schema::{ArrowError, Schema};
use futures::{Stream, TryStreamExt, stream};
use nestwright::stream::ReshapeStream;
use nestwright::{Flatten, Recipe, Reshaper};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

type Result<T, E = ArrowError> = std::result::Result<T, E>;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Planning reports every error in the recipe before the first request.
    let request = build_example_batch()?;
    let recipe = Recipe::new().drop(["user.email"]).flatten(Flatten::new());
    let reshaper = Reshaper::new(&recipe.plan(request.schema())?);

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let mut connection = TcpStream::connect(listener.local_addr()?).await?;
    tokio::spawn(serve_connections(listener, reshaper));

    let (input, output) = connection.split();
    let schema = request.schema();
    let send_request = send_batches(&schema, stream::iter([Ok(request)]), output);
    let ((), response): ((), Vec<_>) =
        tokio::try_join!(send_request, receive_batches(input).try_collect())?;
    for batch in response {
        for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
            let values = (0..column.len()).map(|row| array_value_to_string(column, row));
            println!(
                "{}: {}",
                field.name(),
                values.collect::<Result<Vec<_>>>()?.join(", ")
            );
        }
    }
    Ok(())
}

/// Accepts connections on `listener`, and applies `reshaper` to the request of each one.
async fn serve_connections(listener: TcpListener, reshaper: Reshaper) -> Result<()> {
    loop {
        let (mut connection, client_address) = listener.accept().await?;
        let reshaper = reshaper.clone();
        tokio::spawn(async move {
            let (input, output) = connection.split();
            let flattened = ReshapeStream::new(reshaper, receive_batches(input));
            if let Err(error) = send_batches(&flattened.schema(), flattened, output).await {
                eprintln!("{client_address}: {error}");
                // A reset tells the client that the response is incomplete.
                let _ = connection.set_zero_linger();
            }
        });
    }
}

/// Decodes the IPC stream on `input` into batches, incrementally.
fn receive_batches(input: impl AsyncRead + Unpin) -> impl Stream<Item = Result<RecordBatch>> {
    let state = (input, StreamDecoder::new(), Buffer::default());
    stream::try_unfold(state, |(mut input, mut decoder, mut buffered)| async move {
        loop {
            if let Some(batch) = decoder.decode(&mut buffered)? {
                return Ok(Some((batch, (input, decoder, buffered))));
            }
            let mut bytes = Vec::with_capacity(64 << 10);
            if input.read_buf(&mut bytes).await? == 0 {
                return decoder.finish().map(|()| None);
            }
            buffered = bytes.into();
        }
    })
}

/// Writes `batches` to `output` as an IPC stream.
async fn send_batches(
    schema: &Schema,
    batches: impl Stream<Item = Result<RecordBatch>>,
    mut output: impl AsyncWrite + Unpin,
) -> Result<()> {
    let mut encoder = StreamEncoder::try_new(schema)?;
    let mut batches = std::pin::pin!(batches);
    while let Some(batch) = batches.try_next().await? {
        for buffer in encoder.encode(&batch)? {
            output.write_all(&buffer).await?;
        }
    }
    for buffer in encoder.finish()? {
        output.write_all(&buffer).await?;
    }
    Ok(output.shutdown().await?)
}

/// Returns two rows with the schema `id bigint, user struct<city: string, email: string>`.
fn build_example_batch() -> Result<RecordBatch> {
    let build_strings =
        |values: [&str; 2]| Arc::new(StringArray::from(values.to_vec())) as ArrayRef;
    let user = vec![
        ("city", build_strings(["Oslo", "Lima"])),
        ("email", build_strings(["a@example.com", "b@example.com"])),
    ];
    let id: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    RecordBatch::try_from_iter([("id", id), ("user", Arc::new(StructArray::try_from(user)?))])
}
