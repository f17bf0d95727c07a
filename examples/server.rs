//! A server whose requests are scripts, on Tokio's threads.
//!
//! Each customer has an instance, which keeps an account in a static. A request is an async call: it
//! waits for a price, and writes to a receipt that is a host object. Fuel keeps a runaway script from
//! holding a thread. The script is replaced while the server runs, and each account is carried over.

use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use ilx_jit::{
    Function, Guest, Host, Imports, Instance, Limits, Options, Program, Token, TypedImports, ilx,
};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

const CUSTOMERS: usize = 1000;
const FUEL_PER_REQUEST: u64 = 1_000_000;
const TIMEOUT: Duration = Duration::from_secs(60);

/// What each version of the script starts with.
const INTERFACE: &str = "
identity struct Receipt []
import fn price(item: str): i64
import fn new_receipt(): Receipt
import fn add_line(receipt: Receipt, item: str, cents: i64): unit

static account: Account
fn save(): Account { ldsfld account; ret }
fn restore(saved: Account): unit { ldarg saved; stsfld account; ldunit; ret }

fn serve(request: Request): Receipt {
  local receipt: Receipt; local item: str; local cents: i64
  ldarg request; isdata Request::Spin; brtrue spin
  ldarg request; lddata Request::Buy::item; stloc item
  ldloc item; call price; call charge; stloc cents
  call new_receipt; stloc receipt
  ldloc receipt; ldloc item; ldloc cents; call add_line; pop
  ldloc receipt; ret
spin:
  br spin
}";

const FULL_PRICE: &str = "
struct Account [orders: i64, spent: i64]
union Request { Buy [item: str], Spin }

fn charge(cents: i64): i64 {
  ldsfld account; ldfld Account::orders; ldc i64 1; add
  ldsfld account; ldfld Account::spent; ldarg cents; add
  newobj Account; stsfld account
  ldarg cents; ret
}";

/// Halves the price for a customer who has ordered before. Its fields and cases are in another order.
const LOYALTY: &str = "
struct Account [spent: i64, orders: i64]
union Request { Spin, Buy [item: str] }

fn charge(cents: i64): i64 {
  ldsfld account; ldfld Account::orders; ldc i64 0; ceq; brtrue book
  ldarg cents; ldc i64 2; div; starg cents
book:
  ldsfld account; ldfld Account::spent; ldarg cents; add
  ldsfld account; ldfld Account::orders; ldc i64 1; add
  newobj Account; stsfld account
  ldarg cents; ret
}";

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Guest, Clone, Copy, Debug, Default, PartialEq)]
struct Account {
    orders: i64,
    spent: i64,
}

#[derive(Guest)]
enum Request {
    Buy { item: String },
    Spin,
}

/// The host's resource. The server counts those that have not been dropped.
struct Receipt {
    text: Mutex<String>,
    shop: Arc<Shop>,
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.shop.open_receipts.fetch_sub(1, Ordering::Relaxed);
    }
}

/// What all the instances share, as their host data.
struct Shop {
    script: RwLock<Arc<Script>>,
    /// Prices are looked up in one batch, so no request gets one until all are waiting.
    batch: Barrier,
    open_receipts: AtomicUsize,
}

struct Script {
    program: Program,
    serve: Function<(Request,), Host<Receipt>>,
    save: Function<(), Account>,
    restore: Function<(Account,), ()>,
}

impl Script {
    /// A script whose types do not fit the server's is refused here, before it replaces the last.
    fn compile(rules: &str) -> Outcome<Arc<Script>> {
        let module = ilx::parse("shop.ilx", &format!("{INTERFACE}{rules}"))?.verify()?;
        let program =
            Program::compile(&module, &Options::default().fuel(true).interruptible(true))?;
        Ok(Arc::new(Script {
            serve: program.function("serve")?,
            save: program.function("save")?,
            restore: program.function("restore")?,
            program,
        }))
    }
}

fn imports() -> Imports<Arc<Shop>> {
    let mut imports = Imports::<Arc<Shop>>::default();
    imports.define_async("price", |store, (item,): (String,)| {
        let shop = Arc::clone(store.data());
        Box::pin(async move {
            shop.batch.wait().await;
            Ok(100 * item.len() as i64)
        })
    });
    imports.define_leaf("new_receipt", |shop, ()| {
        shop.open_receipts.fetch_add(1, Ordering::Relaxed);
        Ok(Host::new(Receipt { text: Mutex::default(), shop: Arc::clone(shop) }))
    });
    imports.define_leaf("add_line", |_, (receipt, item, cents): (Host<Receipt>, String, i64)| {
        receipt.text.lock().unwrap().push_str(&format!("{item}: {cents}"));
        Ok(())
    });
    imports
}

struct Customer {
    script: Arc<Script>,
    instance: Instance<Arc<Shop>>,
}

impl Customer {
    fn new(shop: Arc<Shop>, account: Account) -> Outcome<Customer> {
        let script = Arc::clone(&shop.script.read().unwrap());
        let limits =
            Limits::default().heap_bytes(1 << 20).stack_bytes(64 << 10).yield_every(10_000);
        let mut instance = Instance::with_limits(&script.program, imports(), shop, limits)?;
        script.restore.call(&mut instance, (account,))?;
        Ok(Customer { script, instance })
    }

    fn account(&mut self) -> Outcome<Account> {
        Ok(self.script.save.call(&mut self.instance, ())?)
    }

    async fn serve(&mut self, request: Request) -> Outcome<String> {
        self.instance.set_fuel(FUEL_PER_REQUEST)?;
        let shop = Arc::clone(self.instance.data());
        if !Arc::ptr_eq(&self.script, &shop.script.read().unwrap()) {
            *self = Customer::new(shop, self.account()?)?;
            self.instance.set_fuel(FUEL_PER_REQUEST)?;
        }
        let mut store = self.instance.until(&Token::after(TIMEOUT))?;
        let receipt = self.script.serve.call_async(&mut store, (request,)).await?;
        Ok(receipt.text.lock().unwrap().clone())
    }
}

/// Has each customer buy `item` in a task of its own. One in a hundred first runs away.
async fn rush(
    customers: Vec<Customer>,
    item: &'static str,
    log: &mut Vec<String>,
) -> Outcome<Vec<Customer>> {
    let mut tasks = JoinSet::new();
    for (number, mut customer) in customers.into_iter().enumerate() {
        tasks.spawn(async move {
            let mut replies = Vec::new();
            let runaway = (number % 100 == 0).then_some(Request::Spin);
            for request in runaway.into_iter().chain([Request::Buy { item: item.into() }]) {
                let reply = customer.serve(request).await.unwrap_or_else(|error| error.to_string());
                replies.extend(reply.lines().next().map(String::from));
            }
            (customer, replies)
        });
    }
    let (customers, replies): (Vec<_>, Vec<_>) = tasks.join_all().await.into_iter().unzip();
    let mut replies = replies.concat();
    replies.sort();
    log.extend(replies.chunk_by(String::eq).map(|same| format!("{} x {}", same.len(), same[0])));
    Ok(customers)
}

async fn run() -> Outcome<Vec<String>> {
    let shop = Arc::new(Shop {
        script: RwLock::new(Script::compile(FULL_PRICE)?),
        batch: Barrier::new(CUSTOMERS),
        open_receipts: AtomicUsize::new(0),
    });
    let customers = (0..CUSTOMERS).map(|_| Customer::new(Arc::clone(&shop), Account::default()));
    let mut log = Vec::new();
    let customers = rush(customers.collect::<Outcome<_>>()?, "tea", &mut log).await?;

    *shop.script.write().unwrap() = Script::compile(LOYALTY)?;
    let mut customers = rush(customers, "scone", &mut log).await?;

    log.push(format!("{:?}", customers[0].account()?));
    customers.iter_mut().for_each(|customer| customer.instance.shrink());
    log.push(format!("{} receipts open", shop.open_receipts.load(Ordering::Relaxed)));
    Ok(log)
}

fn report() -> Outcome<Vec<String>> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(4).build()?.block_on(run())
}

fn main() -> Outcome<()> {
    println!("{}", report()?.join("\n"));
    Ok(())
}

#[test]
fn a_thousand_requests_wait_at_once_and_accounts_outlive_the_script() {
    let expected = [
        "1000 x tea: 300",
        "10 x trap: out of fuel",
        "1000 x scone: 250",
        "10 x trap: out of fuel",
        "Account { orders: 2, spent: 550 }",
        "0 receipts open",
    ];
    assert_eq!(report().unwrap(), expected);
}
